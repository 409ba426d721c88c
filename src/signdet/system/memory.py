"""Telling the allocator and the garbage collector what not to spend time on."""

import atexit
import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def reuse_freed_memory() -> None:
    """Make glibc keep freed memory. This cannot be undone, so only the command line does it.

    Otherwise it hands large blocks back to the system, and every batch has to get its pages
    anew. On a CPU that costs as much as the LSTM itself.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)


@contextmanager
def without_collecting() -> Iterator[None]:
    """While a large table is read, the garbage collector would go over its rows again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@cache
def end_quickly() -> None:
    """Python takes more than a second to take torch's modules apart, unless they are frozen."""
    atexit.register(gc.freeze)
    atexit.register(gc.collect)  # runs first, and closes the files that garbage holds
