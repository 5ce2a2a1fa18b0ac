"""What the service asks of the system: enough open files, and to take back memory."""

import ctypes
import gc
import sys
from contextlib import suppress

_OPEN_FILES = 10_240
"""Each stream takes two. macOS starts a program with 256, and allows no more than this."""


def allow_many_streams() -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:
            wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def return_memory() -> None:
    """glibc keeps what large bodies took, until it is asked."""
    gc.collect()
    if sys.platform == "linux":
        with suppress(AttributeError):  # another C library
            ctypes.CDLL(None).malloc_trim(0)
