"""Spare the page faults of allocating frames and windows over and over."""

import numpy as np


def keep_freed_memory() -> None:
    """Once it has freed a block this large, glibc keeps smaller ones for reuse instead of returning them."""
    np.empty(31 << 20, np.uint8)
