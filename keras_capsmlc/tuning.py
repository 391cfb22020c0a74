import ctypes
import os
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # glibc's names for `mallopt`.


def tune_process() -> None:
    """Speeds up training on a CPU. Call it before TensorFlow is imported.

    The command line does. The library does not, since these settings hold for a whole process.
    """
    # TensorFlow leaves oneDNN off on many CPUs, and its batched matrix products are the faster.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if platform.libc_ver()[0] == "glibc":
        # By default each step's tensors go back to the kernel, to be faulted in again by the next.
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_TRIM_THRESHOLD, 256 * 2**20)
        libc.mallopt(_ARENA_MAX, os.cpu_count() or 1)  # Each keeps what it once held.
