"""Turn consecutive frames into blobs of change, at a cost that follows the amount of change."""

import math

import cv2
import numpy as np

from pegasus.boundaries.pixels import MIN_LEVELS, changed_pixels, lab_distance
from pegasus.boundaries.regions import TILE_PX, components, tile_groups
from pegasus.boundaries.screen.reference import Reference
from pegasus.boundaries.screen.steps import STRONG_LEVELS, Blob, Role
from pegasus.geometry import Box, hull
from pegasus.video.picture import Picture

MAX_WORKING_PIXELS = 3_750_000  # larger frames are halved: their text is large enough to survive it
MAX_BLOBS = 24
MAX_AREAS = 10
SWEEPING_SHARE = 0.12  # a change over this share of the screen is measured by tiles, not pixels
REFRESH_S = 1.5  # change accumulates for this long, so that a slow fade adds up
KEYFRAME_STRICTNESS = 1.8
GLANCE_S = 0.35  # how often a spinner is examined while nothing else changes
# Once most of the screen has been in motion for a while, there is nothing small to miss, and it is examined seldom.
FLOOD_S, FLOOD_GLANCE_S = 0.7, 0.19
FLOOD_TILE_SHARE, FLOOD_EXTENT_SHARE = 0.2, 0.7
STIRRED_S = 0.15
DOUBTFUL_SCORE = 7.8
RECODED_SHARE = 0.27


def working_scale(frame: Box) -> int:
    return 2 ** max(0, math.ceil(math.log(frame.area / MAX_WORKING_PIXELS, 4)))


def working_picture(picture: Picture, scale: int) -> Picture:
    """The picture at 1/`scale`, cut or padded to whole tiles."""
    unit = TILE_PX * scale
    if min(picture.y.shape) < unit:
        return picture.resized(*(max(side // unit, 1) * TILE_PX for side in picture.box[2:]))
    whole = Box(0, 0, picture.box.x1 // unit * unit, picture.box.y1 // unit * unit)
    picture = picture if whole == picture.box else picture.crop(whole)
    for _ in range(scale.bit_length() - 1):  # halving has a much faster kernel than other ratios
        picture = picture.resized(picture.box.x1 // 2, picture.box.y1 // 2)
    return picture


class Differ:
    """Compares each frame with the pixels last reported, so that small steps are not lost."""

    def __init__(self, first: Picture, time_s: float, strictness: float) -> None:
        self._strictness = strictness
        self._reference = Reference(first)
        self._refreshed_s = self._stirred_s = self._examined_s = time_s
        self._flood_s = (-math.inf, -math.inf)  # when most of the screen began to move, and was last seen moving

    def blobs(self, picture: Picture, time_s: float, spinners: list[Box]) -> list[Blob]:
        began_s, seen_s = self._flood_s
        if seen_s - began_s > FLOOD_S and time_s - seen_s < FLOOD_GLANCE_S:
            return []
        peaks = self._reference.departures(picture)
        if peaks is not None and time_s - self._examined_s < GLANCE_S and _all_within(peaks, spinners):
            peaks = None
            for box in spinners:
                self._reference.accept(box.clipped(picture.box))
        found = [] if peaks is None else self._examine(picture, peaks, time_s)
        if peaks is not None and _is_flood(peaks):
            self._flood_s = began_s if time_s - seen_s < 1.6 * FLOOD_GLANCE_S else time_s, time_s
        if time_s - self._refreshed_s > REFRESH_S:
            self._reference.refresh()
            self._refreshed_s = time_s
        return found

    def _examine(self, picture: Picture, peaks: np.ndarray, time_s: float) -> list[Blob]:
        self._examined_s, tiles = time_s, peaks > 0
        count = int(np.count_nonzero(tiles))
        if count > SWEEPING_SHARE / 3 * tiles.size:
            moved = cv2.absdiff(self._reference.picture.y[::4], picture.y[::4])
            shifted = cv2.norm(moved, cv2.NORM_L1) * 4 / (count * TILE_PX**2) > 2 * MIN_LEVELS
            strong = np.count_nonzero(peaks >= 2 * STRONG_LEVELS) > count / 3
            if strong or (shifted and count > SWEEPING_SHARE * tiles.size):
                return self._sweeping(picture, tiles, moved, time_s)
        # A keyframe, or the encoder catching up after one, stirs tiles all over the screen.
        stirred = count > 150 and int(np.count_nonzero(peaks >= STRONG_LEVELS + 16)) < count / 8
        stirred = stirred and not _has_fill(self._reference.picture, picture, count)
        if stirred:
            self._stirred_s = time_s
        return self._detailed(picture, tiles, KEYFRAME_STRICTNESS if stirred else 1.0, time_s)

    def _detailed(self, picture: Picture, tiles: np.ndarray, strictness: float, time_s: float) -> list[Blob]:
        areas = [box.padded(1).scaled(TILE_PX).clipped(picture.box) for box, _ in tile_groups(tiles, MAX_AREAS, 2)]
        found = []
        for area in _apart(areas):
            before, after = self._reference.picture.crop(area), picture.crop(area)
            mask = changed_pixels(before, after, self._strictness * strictness)
            for box, own in components(mask, MAX_BLOBS):
                if np.count_nonzero(own) >= 3:
                    found.append(self._blob(picture, box.moved(area.x0, area.y0), own != 0, time_s))
        for blob in found:
            self._reference.accept(blob.box.padded(2).clipped(picture.box))
        return sorted(found, key=lambda blob: -blob.score)[:MAX_BLOBS]

    def _blob(self, picture: Picture, box: Box, mask: np.ndarray, time_s: float) -> Blob:
        before, after = self._reference.picture.crop(box), picture.crop(box)
        blob = Blob(time_s, box, int(np.count_nonzero(mask)), math.log1p(lab_distance(before, after, mask)))
        if self._is_recoded(picture, blob):
            blob.role = Role.NOISE
        elif box.area < 2 * SWEEPING_SHARE * picture.box.area:
            blob.mask, blob.before, blob.after = mask, before.y.copy(), after.y.copy()
        return blob

    def _is_recoded(self, picture: Picture, blob: Blob) -> bool:
        """Whether a weak, ragged change lies beside much stronger edges that stayed, which is where codecs err."""
        stirred = blob.time_s - self._stirred_s < STIRRED_S
        thickness = min(blob.box.width, blob.box.height)
        if blob.score > DOUBTFUL_SCORE + stirred or (thickness >= TILE_PX and blob.pixel_count > 0.75 * blob.box.area):
            return False
        area = blob.box.padded(TILE_PX).clipped(picture.box)
        before, after = self._reference.picture.crop(area), picture.crop(area)
        luma, *chroma = (cv2.norm(*pair, cv2.NORM_INF) for pair in zip(before.planes, after.planes, strict=True))
        contrast = min(int(crop.y.max()) - int(crop.y.min()) for crop in (before, after))
        # A keyframe also clears the stains of colour that earlier frames left in text.
        moved = luma / 1.5 if stirred else max(luma, 1.5 * max(chroma))
        return moved < self._strictness * (MIN_LEVELS * (3 if thickness <= 2 else 1) + RECODED_SHARE * contrast)

    def _sweeping(self, picture: Picture, tiles: np.ndarray, moved: np.ndarray, time_s: float) -> list[Blob]:
        """`moved` is the luma difference of every fourth row."""
        found = []
        for tile_box, own in tile_groups(tiles, MAX_AREAS, reach=4):
            if np.count_nonzero(own) > SWEEPING_SHARE / 12 * tiles.size:
                box = tile_box.scaled(TILE_PX)
                sample = moved[box.y0 // 4 : box.y1 // 4, box.x0 : box.x1]
                lightness = cv2.norm(sample, cv2.NORM_L1) * 4 * 100 / 219
                found.append(Blob(time_s, box, 4 * int(np.count_nonzero(sample >= MIN_LEVELS)), math.log1p(lightness)))
                tiles[tile_box.slices] &= ~own
        rest = self._detailed(picture, tiles, 1.0, time_s)
        for blob in found:
            self._reference.accept(blob.box)
        return found + rest


def _is_flood(peaks: np.ndarray) -> bool:
    if np.count_nonzero(peaks) < FLOOD_TILE_SHARE * peaks.size:
        return False
    # Rows and columns with a few stray tiles do not count, or a clock would stretch a film to the screen's corner.
    extent = math.prod(float(np.mean((peaks > 0).mean(axis=axis) > 0.1)) for axis in (0, 1))
    return extent > FLOOD_EXTENT_SHARE


def _all_within(peaks: np.ndarray, boxes: list[Box]) -> bool:
    rest = peaks.copy()
    for box in boxes:
        rest[box.scaled(1 / TILE_PX).within(Box(0, 0, *peaks.shape[::-1]))] = 0
    return not rest.any()


def _has_fill(before: Picture, after: Picture, tile_count: int) -> bool:
    """Whether a fair share of the changed tiles moved as a whole, as a soft highlight does and noise does not."""
    filled = 0
    for old, new, step in zip(before.planes, after.planes, (4, 2, 2), strict=True):
        least = cv2.erode(cv2.absdiff(old[::step], new[::step]), np.ones((2, 2 * step), np.uint8))
        filled = max(filled, int(np.count_nonzero(least[1::2, step :: 2 * step] >= MIN_LEVELS)))
    return filled > 0.08 * tile_count


def _apart(areas: list[Box]) -> list[Box]:
    """Join overlapping areas, so that no pixel is reported twice."""
    separate: list[Box] = []
    for area in areas:
        while touching := [other for other in separate if other.touches(area)]:
            separate = [other for other in separate if other not in touching]
            area = hull([area, *touching])
        separate.append(area)
    return separate


def scroll_px(before: np.ndarray, after: np.ndarray) -> int:
    """How far up the content of a luma crop has moved; zero unless both show the same content."""
    height = len(before)
    old, new = (np.ascontiguousarray(crop[:, :: max(1, crop.shape[1] // 48)]) for crop in (before, after))
    margin = height // 3
    errors = cv2.matchTemplate(old, new[margin : height - margin], cv2.TM_SQDIFF)[:, 0]
    moved = errors.min() < 0.3 * errors[margin] and cv2.norm(old, new, cv2.NORM_INF) > STRONG_LEVELS
    return int(errors.argmin()) - margin if moved else 0
