"""Chooses the numbers that an encoder computes in. That depends on the machine: it is not saved."""

import os
from pathlib import Path

from keras_capsmlc.support.checks import require_choice

SWITCH = "CAPSMLC_BFLOAT16"
"""The environment variable that overrides the choice: 1 is bfloat16, and 0 is float32."""

_CPU_INFO = Path("/proc/cpuinfo")


def arithmetic() -> str:
    """Returns "bfloat16" where oneDNN has the CPU's own instructions for it, else "float32".

    Elsewhere TensorFlow converts each operand to float32 and back, which is slower and less exact.
    """
    if chosen := os.environ.get(SWITCH):
        return "bfloat16" if require_choice(SWITCH, chosen, ("0", "1")) == "1" else "float32"
    if os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "0" or not _CPU_INFO.exists():
        return "float32"
    flags = _CPU_INFO.read_text(errors="replace").split()
    return "bfloat16" if "avx512_bf16" in flags or "amx_bf16" in flags else "float32"
