"""The memory of a process that lasts for weeks."""

from __future__ import annotations

import gc
import platform

_M_ARENA_MAX = -8  # From glibc's malloc.h.


def keep_flat() -> None:
    gc.collect()  # cli.py puts the first collection off, and megabytes of garbage would gather until then.
    if platform.libc_ver()[0] == "glibc":
        import ctypes

        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)  # Or each thread has a heap that keeps the most it ever needed.
