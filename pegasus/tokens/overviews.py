"""Choose when to embed the whole frame for search. Cells are too small a view for a phrase to match."""

import numpy as np

from pegasus.tokens.cache import BESIDE_LARGE_CHANGE, ImageCache

OVERVIEW_PX = 224  # SigLIP's own size; at 160 px a phrase finds a quarter less, and at 128 px next to nothing
CHANGED_SHARE = 0.015  # of the frame, about a small menu


class Overviews:
    def __init__(self, cache: ImageCache) -> None:
        self._cache = cache
        self._number: int | None = None
        self._changed_share = 0.0

    def number(self, overview: np.ndarray, changed_share: float) -> int:
        """The number of the image that stands for this one. Small changes add up until a new one is due."""
        self._changed_share += changed_share
        if self._number is None or self._changed_share >= CHANGED_SHARE:
            self._number, _ = self._cache.number(overview, BESIDE_LARGE_CHANGE)
            self._changed_share = 0.0
        return self._number
