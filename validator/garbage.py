"""Tunes Python's garbage collector for a process that handles records in large batches."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# The garbage collector's threshold. At the default of 700 it would search each batch over and over, although a batch's
# tens of thousands of objects have no cycles.
_ALLOCATIONS_PER_COLLECTION = 100_000


@contextmanager
def rare_collections() -> Iterator[None]:
    before = gc.get_threshold()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*before)
