"""Choose when to embed the whole frame for search. Cells are too small a view for a phrase to match."""

from __future__ import annotations

from collections.abc import Iterable

from pegasus.geometry import Box
from pegasus.tokens.cache import BESIDE_LARGE_CHANGE, ImageCache
from pegasus.video.picture import Picture

OVERVIEW_PX = 224  # SigLIP's own size; at 160 px a phrase finds a quarter less, and at 128 px next to nothing
CHANGED_SHARE = 0.015  # of the frame, about a small menu


class Overviews:
    def __init__(self, cache: ImageCache) -> None:
        self._cache = cache
        self._number: int | None = None
        self._changed_px = 0

    def number(self, picture: Picture, changed: Iterable[Box]) -> int:
        """The number of the image that stands for this picture. Small changes add up until a new one is due."""
        self._changed_px += sum(box.area for box in changed)
        if self._number is None or self._changed_px >= CHANGED_SHARE * picture.box.area:
            self._number, _ = self._cache.number(picture.rgb((OVERVIEW_PX, OVERVIEW_PX)), BESIDE_LARGE_CHANGE)
            self._changed_px = 0
        return self._number
