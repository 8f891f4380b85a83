"""What a slow drag leaves behind. Frame by frame it grows under the pointer, and passes for part of it."""

import math

import cv2
import numpy as np

from pegasus.boundaries.screen.steps import Blob
from pegasus.geometry import Box, hull

MIN_LEVELS = 20
MIN_PIXELS = 40
SOLID = np.ones((3, 3), np.uint8)  # the ghost that a codec leaves of a pointer is thinner than this


class Wake:
    """The ground that the pointer has crossed since it stood at `start` in the luma plane `screen`."""

    def __init__(self, screen: np.ndarray, start: Box) -> None:
        self._screen, self._start = screen, start
        self._crossed = self._last = start

    def follow(self, now: np.ndarray, box: Box, time_s: float) -> Blob | None:
        """Take the pointer's next place, and return the patch of changed ground behind it if there is one."""
        last, self._last = self._last, box
        if not box.touches(last, 4):  # at this speed a drag shows by itself
            self._screen, self._start, self._crossed = now, box, box
            return None
        area = self._crossed = hull([self._crossed, box])
        before, after = self._screen[area.slices], now[area.slices]
        changed = cv2.absdiff(before, after) >= MIN_LEVELS
        for place in (self._start, box):
            changed[place.padded(3).within(area)] = False
        mask = cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_OPEN, SOLID, borderValue=0).view(bool)
        if np.count_nonzero(mask) < MIN_PIXELS:
            return None
        blob = Blob(time_s, area, area.area, math.log(area.area * MIN_LEVELS), mask, before.copy(), after.copy())
        blob.keep_only(mask)
        return blob
