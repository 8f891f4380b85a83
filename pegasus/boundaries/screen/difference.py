"""Turn consecutive frames into blobs of change, at a cost that follows the amount of change."""

from __future__ import annotations

import math
from dataclasses import replace

import cv2
import numpy as np

from pegasus.boundaries.pixels import MIN_LEVELS, changed_pixels, lab_distance
from pegasus.boundaries.regions import TILE_PX, any_in_tiles, components, tile_groups
from pegasus.boundaries.screen.steps import STRONG_LEVELS, Blob
from pegasus.geometry import Box, hull
from pegasus.video.picture import Picture

MAX_WORKING_PIXELS = 2_600_000  # larger frames are halved: their text is large enough to survive it
MAX_BLOBS = 24
MAX_AREAS = 10
SWEEPING_SHARE = 0.12  # a change over this share of the screen is measured by tiles, not pixels
REFRESH_S = 1.5  # change accumulates for this long, so that a slow fade adds up
KEYFRAME_STRICTNESS = 1.8


def working_scale(frame: Box) -> int:
    return 2 ** max(0, math.ceil(math.log(frame.area / MAX_WORKING_PIXELS, 4)))


def working_picture(picture: Picture, scale: int) -> Picture:
    """The picture at 1/`scale`, cut or padded to whole tiles."""
    unit = TILE_PX * scale
    if min(picture.y.shape) < unit:
        return picture.resized(*(max(side // unit, 1) * TILE_PX for side in picture.box[2:]))
    picture = picture.crop(Box(0, 0, picture.box.x1 // unit * unit, picture.box.y1 // unit * unit))
    for _ in range(scale.bit_length() - 1):  # halving has a much faster kernel than other ratios
        picture = picture.resized(picture.box.x1 // 2, picture.box.y1 // 2)
    return picture


class Differ:
    """Compares each frame with the pixels last reported, so that small steps are not lost."""

    def __init__(self, first: Picture, time_s: float, strictness: float) -> None:
        self._strictness = strictness
        self._last = first
        self._refresh(first, time_s)

    def blobs(self, picture: Picture, time_s: float) -> list[Blob]:
        last, self._last = self._last, picture
        found = [] if picture is last else self._compare(last, picture, time_s)
        if time_s - self._refreshed_s > REFRESH_S:
            self._refresh(picture, time_s)
        return found

    def _refresh(self, picture: Picture, time_s: float) -> None:
        self._reference = replace(picture, y=picture.y.copy(), cb=picture.cb.copy(), cr=picture.cr.copy())
        self._refreshed_s = time_s

    def _compare(self, last: Picture, picture: Picture, time_s: float) -> list[Blob]:
        moved = [cv2.absdiff(old, new) for old, new in zip(self._reference.planes, picture.planes, strict=True)]
        peaks = [plane.reshape(len(picture.y) // TILE_PX, -1, plane.shape[1]).max(axis=1) for plane in moved]
        tiles = _tiles_over(peaks, MIN_LEVELS)
        rows = np.flatnonzero(tiles.any(axis=1))
        if not len(rows):
            return []
        # Old noise stays in the reference until it is refreshed; look only where this frame brought something.
        band = Box(0, int(rows[0]) * TILE_PX, picture.box.x1, (int(rows[-1]) + 1) * TILE_PX)
        tiles[rows[0] : rows[-1] + 1] &= _tiles_unequal(last.crop(band), picture.crop(band))
        count = np.count_nonzero(tiles)
        if count > SWEEPING_SHARE / 3 * tiles.size:
            strong = _tiles_over(peaks, 2 * STRONG_LEVELS)
            shifted = cv2.norm(moved[0][::4], cv2.NORM_L1) * 4 / (count * TILE_PX**2) > 2 * MIN_LEVELS
            if np.count_nonzero(strong) > count / 3 or (shifted and count > SWEEPING_SHARE * tiles.size):
                return self._sweeping(picture, tiles, strong, moved[0], time_s)
        # A keyframe, or the encoder catching up after one, stirs tiles all over the screen.
        stirred = count > 150 and np.count_nonzero(tiles & _tiles_over(peaks, STRONG_LEVELS + 16)) < count / 8
        return self._detailed(picture, tiles, KEYFRAME_STRICTNESS if stirred else 1.0, time_s)

    def _detailed(self, picture: Picture, tiles: np.ndarray, strictness: float, time_s: float) -> list[Blob]:
        areas = [box.padded(1).scaled(TILE_PX).clipped(picture.box) for box, _ in tile_groups(tiles, MAX_AREAS, 2)]
        found = []
        for area in _apart(areas):
            before, after = self._reference.crop(area), picture.crop(area)
            mask = changed_pixels(before, after, self._strictness)
            if strictness > 1 and np.count_nonzero(mask) < 0.15 * np.count_nonzero(tiles) * TILE_PX**2:
                mask = changed_pixels(before, after, self._strictness * strictness)
            for box, own in components(mask, MAX_BLOBS):
                if np.count_nonzero(own) >= 3:
                    found.append(self._blob(picture, box.moved(area.x0, area.y0), own != 0, time_s))
        for blob in found:
            region = blob.box.padded(2).clipped(picture.box)
            for old, new in zip(self._reference.crop(region).planes, picture.crop(region).planes, strict=True):
                old[:] = new
        return sorted(found, key=lambda blob: -blob.score)[:MAX_BLOBS]

    def _blob(self, picture: Picture, box: Box, mask: np.ndarray, time_s: float) -> Blob:
        before, after = self._reference.crop(box), picture.crop(box)
        blob = Blob(time_s, box, np.count_nonzero(mask), math.log1p(lab_distance(before, after, mask)))
        if box.area < 2 * SWEEPING_SHARE * picture.box.area:
            blob.mask, blob.before, blob.after = mask, before.y.copy(), after.y.copy()
        return blob

    def _sweeping(
        self, picture: Picture, tiles: np.ndarray, strong: np.ndarray, moved: np.ndarray, time_s: float
    ) -> list[Blob]:
        found = []
        for tile_box, own in tile_groups(tiles, MAX_AREAS, reach=4):
            if np.count_nonzero(own) > SWEEPING_SHARE / 12 * tiles.size:
                box = tile_box.scaled(TILE_PX).clipped(picture.box)
                sample = moved[box.slices][::4]
                lightness = cv2.norm(sample, cv2.NORM_L1) * 4 * 100 / 219
                found.append(Blob(time_s, box, 4 * np.count_nonzero(sample >= MIN_LEVELS), math.log1p(lightness)))
                tiles[tile_box.slices] &= ~own
        rest = self._detailed(picture, tiles, 1.0, time_s)
        self._refresh(picture, time_s)
        return found + rest


def _tiles_over(peaks: list[np.ndarray], levels: int) -> np.ndarray:
    """Tiles in which any plane reaches `levels`. `peaks` holds each plane's maxima down every band of tiles."""
    luma, blue, red = peaks
    return ((luma >= levels).view(np.uint64) != 0) | ((np.maximum(blue, red) >= levels).view(np.uint32) != 0)


def _tiles_unequal(before: Picture, after: Picture) -> np.ndarray:
    luma, blue, red = (cv2.absdiff(old, new) for old, new in zip(before.planes, after.planes, strict=True))
    return any_in_tiles(luma) | any_in_tiles(blue | red, TILE_PX // 2)


def _apart(areas: list[Box]) -> list[Box]:
    """Join overlapping areas, so that no pixel is reported twice."""
    separate: list[Box] = []
    for area in areas:
        while touching := [other for other in separate if other.touches(area)]:
            separate = [other for other in separate if other not in touching]
            area = hull([area, *touching])
        separate.append(area)
    return separate


def has_scrolled(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether two luma crops show the same content at different heights."""
    height = len(before)
    old, new = (np.ascontiguousarray(crop[:, :: max(1, crop.shape[1] // 48)]) for crop in (before, after))
    margin = height // 3
    errors = cv2.matchTemplate(old, new[margin : height - margin], cv2.TM_SQDIFF)[:, 0]
    return bool(errors.min() < 0.3 * errors[margin] and cv2.norm(old, new, cv2.NORM_INF) > STRONG_LEVELS)
