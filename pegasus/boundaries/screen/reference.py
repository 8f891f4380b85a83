"""The pixels last reported, and a quick search for the tiles in which a frame departs from them."""

from dataclasses import replace

import cv2
import numpy as np

from pegasus.boundaries.pixels import MIN_LEVELS
from pegasus.boundaries.regions import TILE_PX
from pegasus.geometry import Box
from pegasus.video.picture import Picture

NOISE_HEADROOM_LEVELS = 3


class Reference:
    """Pictures must be whole tiles. Every frame passes through here, so it reads only the rows that changed."""

    def __init__(self, first: Picture) -> None:
        self.picture = replace(first, y=first.y.copy(), cb=first.cb.copy(), cr=first.cr.copy())
        self._planes = [_Plane(pixels, len(first.y) // TILE_PX) for pixels in self.picture.planes]
        self._last = first

    def departures(self, picture: Picture) -> np.ndarray | None:
        """For each tile that this frame changed by more than its known noise, its largest difference in levels."""
        last, self._last = self._last, picture
        if picture is last:
            return None
        peaks = None
        for plane, old, new in zip(self._planes, last.planes, picture.planes, strict=True):
            if (found := plane.departures(old, new)) is not None:
                peaks = found if peaks is None else np.maximum(peaks, found)
        return peaks

    def accept(self, box: Box) -> None:
        """Take the latest frame's pixels in `box`, where a change has been reported."""
        for old, new in zip(self.picture.crop(box).planes, self._last.crop(box).planes, strict=True):
            old[:] = new
        tiles = box.scaled(1 / TILE_PX).slices
        for plane in self._planes:
            plane.limits[tiles] = MIN_LEVELS

    def refresh(self) -> None:
        """Take all of the latest frame, and forget the noise of tiles that have gone quiet."""
        for old, new, plane in zip(self.picture.planes, self._last.planes, self._planes, strict=True):
            old[:] = new
            plane.forget_quiet_tiles()


class _Plane:
    """Some encoders make edges shimmer for ever. Each column of each tile learns how far, and is not examined again."""

    def __init__(self, pixels: np.ndarray, band_count: int) -> None:
        self._side = len(pixels) // band_count
        self._word = np.dtype(f"u{self._side}")  # one row of one tile
        self._bands = pixels.reshape(band_count, self._side, -1)
        self.limits = np.full((band_count, pixels.shape[1] // self._side, self._side), MIN_LEVELS, np.uint8)
        self._unequal = np.zeros((len(pixels), pixels.shape[1] // 4), np.uint8)

    def departures(self, last: np.ndarray, now: np.ndarray) -> np.ndarray | None:
        cv2.compare(last.view(np.int32), now.view(np.int32), cv2.CMP_NE, self._unequal)
        bands = np.flatnonzero(self._unequal.reshape(len(self._bands), -1).max(axis=1))
        if not len(bands):
            return None
        # A slice copies nothing, which pays once most of its bands are wanted.
        rows = slice(bands[0], bands[-1] + 1) if bands[-1] - bands[0] < 2 * len(bands) else bands
        old, new = (pixels[rows].reshape(-1, now.shape[1]) for pixels in (self._bands, now.reshape(self._bands.shape)))
        limits = self.limits[rows]
        columns = cv2.absdiff(old, new).reshape(len(limits), self._side, -1).max(axis=1).reshape(limits.shape)
        over = (columns >= limits).view(self._word)[..., 0] != 0
        if not over.any():
            return None
        # Tiles that were not examined must learn nothing, or a slow fade would raise its own limit as it went.
        learnt = (np.minimum(columns, 255 - NOISE_HEADROOM_LEVELS) + NOISE_HEADROOM_LEVELS).view(self._word)
        self.limits[rows] = np.maximum(limits, (learnt * over[..., None]).view(np.uint8))
        while columns.shape[2] > 1:  # NumPy is slow to reduce a short last axis
            columns = columns.reshape(-1, 2)
            columns = np.maximum(columns[:, 0], columns[:, 1]).reshape(*over.shape, -1)
        peaks = np.zeros(self.limits.shape[:2], np.uint8)
        peaks[rows] = columns[..., 0] * over
        return peaks

    def forget_quiet_tiles(self) -> None:
        stirring = self._unequal.reshape(len(self._bands), self._side, -1).max(axis=1).view(f"u{self._side // 4}") != 0
        self.limits.view(self._word)[..., 0][~stirring] = np.full(self._side, MIN_LEVELS, np.uint8).view(self._word)
