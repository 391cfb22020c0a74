"""Refuses a layer that cannot fit in memory, before anything is allocated."""

import os
from pathlib import Path

from keras_capsmlc.errors import InputError

# Training holds each float32 weight, its gradient and Adam's two moments.
_BYTES_PER_WEIGHT = 16
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def require_memory(weights: int, what: str, remedy: str, activations: int = 0) -> None:
    """Raises `InputError` if training would need more memory than the machine has.

    Args:
        weights: The number of trainable weights.
        what: What holds them, for the message.
        remedy: The setting to change, for the message.
        activations: The number of float32 values that one training step keeps.
    """
    needed, available = weights * _BYTES_PER_WEIGHT + activations * 4, _memory()
    if available is not None and needed > available:
        raise InputError(
            f"{what} would hold {weights:,} weights and need about {needed / 1e9:,.1f} GB to "
            f"train, and this machine has {available / 1e9:,.1f} GB. {remedy}"
        )


def _memory() -> int | None:
    if not hasattr(os, "sysconf"):  # Windows.
        return None
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(physical, int(limit)) if limit.isdigit() else physical
