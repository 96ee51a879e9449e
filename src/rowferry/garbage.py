"""Airflow's modules make a million objects that never die. Searching those for cycles takes a third of a short run."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


@contextmanager
def collected_rarely() -> Iterator[None]:
    before = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def release() -> None:
    """For a process that stays. A dropped S3 client is full of cycles, and allocators keep freed pages."""
    import pyarrow as pa  # slow to import, and most commands never get here

    gc.collect()
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()  # malloc's, which has an arena for each thread
