"""Number the images of one recording, giving one number to those that differ only by codec noise."""

from typing import NamedTuple

import cv2
import numpy as np

CACHE_IMAGES = 1024
MEAN_LEVELS = 0.02  # the mean difference allowed in a flat image
THUMBNAIL_PX = 4
MAX_CANDIDATES = 4


class Tolerance(NamedTuple):
    """How far an image, at the backbone's input size, may be from the one that is embedded in its place."""

    peak_levels: float
    mean_share: float  # of its contrast, since the backbone sees a difference in proportion to that

    def allows(self, first: np.ndarray, second: np.ndarray) -> bool:
        if cv2.norm(first, second, cv2.NORM_INF) > self.peak_levels:
            return False
        mean_levels = cv2.norm(first, second, cv2.NORM_L1) / first.size
        return mean_levels <= MEAN_LEVELS + self.mean_share * float(np.mean(cv2.meanStdDev(first)[1]))


EXACT = Tolerance(0, 0)
IN_EVENT = Tolerance(5, 0.015)
ELSEWHERE = Tolerance(12, 0.015)
# Stale noise could make a screen look like its neighbour only if little else tells them apart.
BESIDE_LARGE_CHANGE = Tolerance(18, 0.045)


class ImageCache:
    """Remembers the last `CACHE_IMAGES` images that were given a number of their own."""

    def __init__(self, reuse: bool) -> None:
        self._reuse = reuse
        self._count = 0
        self._entries: dict[int, tuple[int, np.ndarray]] = {}  # by place in the ring
        self._thumbnails = np.zeros((CACHE_IMAGES, 3 * THUMBNAIL_PX**2), np.int16)
        self._sides_px = np.zeros(CACHE_IMAGES, int)
        self._new: list[np.ndarray] = []

    def number(self, image: np.ndarray, tolerance: Tolerance) -> tuple[int, np.ndarray]:
        """The image's number, and the pixels that were or will be embedded under that number."""
        thumbnail = cv2.resize(image, (THUMBNAIL_PX, THUMBNAIL_PX), interpolation=cv2.INTER_AREA).ravel()
        if self._reuse:
            places = np.flatnonzero(self._sides_px == len(image))
            distances = np.abs(self._thumbnails[places] - thumbnail).sum(axis=1)
            for place in places[np.argsort(distances, kind="stable")[:MAX_CANDIDATES]]:
                if tolerance.allows(self._entries[place][1], image):
                    return self._entries[place]
        place = self._count % CACHE_IMAGES
        self._entries[place] = self._count, image.copy()
        self._thumbnails[place], self._sides_px[place] = thumbnail, len(image)
        self._new.append(self._entries[place][1])
        self._count += 1
        return self._entries[place]

    def take_new(self) -> list[np.ndarray]:
        """The images numbered since the last call."""
        new, self._new = self._new, []
        return new
