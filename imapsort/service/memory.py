"""Returns freed memory to the system. glibc would otherwise retain the peak of a refit until the process exits."""

import ctypes
import gc
import os

_GLIBC = ctypes.CDLL(None) if "CS_GNU_LIBC_VERSION" in getattr(os, "confstr_names", ()) else None
_M_ARENA_MAX = -8
_GC_THRESHOLD = 10_000


def limit_uncollected_garbage() -> None:
    """A process that runs for months needs more frequent collections than a command. They skip the loaded modules."""
    gc.freeze()
    gc.set_threshold(_GC_THRESHOLD)


def limit_malloc_arenas() -> None:
    """Call before starting any thread, because the arenas of other threads cannot be trimmed fully."""
    if _GLIBC and hasattr(_GLIBC, "mallopt"):
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def trim_heap() -> None:
    if _GLIBC and hasattr(_GLIBC, "malloc_trim"):
        _GLIBC.malloc_trim(0)
