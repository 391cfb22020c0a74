"""Checks on the settings that a user gives to a layer or a model, and on their size."""

import math
import numbers
import os
from collections.abc import Collection
from pathlib import Path

from keras_capsmlc.errors import InputError

# Training holds each float32 weight, its gradient and Adam's two moments.
_BYTES_PER_WEIGHT = 16
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def require_counts(**settings: object) -> None:
    """Raises `InputError` unless each setting is a whole number of at least 1."""
    for name, value in settings.items():
        if not isinstance(value, numbers.Integral) or int(value) < 1:
            raise InputError(
                f"`{name}` must be a whole number of at least 1. Received: {name}={value!r}"
            )


def require_non_negative(**settings: object) -> None:
    """Raises `InputError` unless each setting is a finite number of at least 0."""
    for name, value in settings.items():
        if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
            raise InputError(f"`{name}` must be a number of at least 0. Received: {name}={value!r}")


def require_choice(name: str, value: str, choices: Collection[str]) -> str:
    """Returns `value`, if it is one of `choices`."""
    if value not in choices:
        raise InputError(f"`{name}` must be one of {list(choices)}. Received: {name}={value!r}")
    return value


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
