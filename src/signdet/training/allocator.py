"""Memory that is reused from batch to batch."""

import ctypes
import platform

import torch

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def reuse_freed_memory() -> None:
    """glibc hands large blocks back to the system at once, so every batch would fault its pages in
    anew. On a CPU that costs as much as the LSTM itself."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
    # Deterministic mode would also write over each new tensor, and nothing here reads one unset.
    torch.utils.deterministic.fill_uninitialized_memory = False
