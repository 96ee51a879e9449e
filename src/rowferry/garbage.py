"""When the process frees memory, and when it gives that back to the system."""

import ctypes
import gc
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_M_MMAP_THRESHOLD = -3  # from glibc's malloc.h
_LARGE_BUFFER_BYTES = 2**20


@contextmanager
def collected_rarely() -> Iterator[None]:
    """Airflow's modules make a million objects that never die. Searching those takes a third of a short run."""
    before = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def return_large_buffers_at_once() -> None:
    """For a process that stays, before Arrow is imported. It costs up to a seventh more CPU on long texts.

    Allocators keep what each thread has freed, which in a long copy is several times the rows in flight.
    """
    if platform.libc_ver()[0] == "glibc":
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _LARGE_BUFFER_BYTES)


def release() -> None:
    """For a process that stays. A dropped S3 client is full of cycles, and allocators keep freed pages."""
    import pyarrow as pa  # slow to import, and most commands never get here

    gc.collect()
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()  # malloc's, which has an arena for each thread
