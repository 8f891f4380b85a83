"""Spare the time that Python and the allocator would spend on housekeeping."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


def keep_freed_memory() -> None:
    """Once it has freed a block this large, glibc keeps smaller ones for reuse instead of returning them."""
    np.empty(31 << 20, np.uint8)


@contextmanager
def importing_torch() -> Iterator[None]:
    """That import makes a million lasting objects. Searching them for garbage as they come takes seconds."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
