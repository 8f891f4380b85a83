"""Signs that a video editor or a camera made a change, so that no one learns an action from it."""

import cv2
import numpy as np

from pegasus.boundaries.protocol import Flag
from pegasus.geometry import Box
from pegasus.video.picture import Picture

THUMBNAIL_WIDTH_PX = 640
RIM_SHARE = 0.04  # of the height: title bars, menu bars and task bars, which an action seldom replaces
ABOVE_CAPTIONS_SHARE = 0.8  # a caption stays in place while the picture under it zooms
CUT_MAX_S = 1.0  # a dissolve is a cut too


def edit_flags(
    before: Picture, after: Picture, changed: Box, duration_s: float, pointer_jumped: bool
) -> tuple[Flag, ...]:
    """`changed` holds all of the event's boxes."""
    large = changed.area > 0.5 * after.box.area
    if not large and not pointer_jumped and duration_s < CUT_MAX_S:
        return ()
    old, new = _thumbnail(before), _thumbnail(after)
    footage = [_is_footage(picture) for picture in (before, after)]
    if all(footage) and _is_footage(before.crop(changed)) and _is_footage(after.crop(changed)):
        return ("footage",)
    if large and _rim_replaced(old, new):
        cut = any(footage) or (duration_s <= CUT_MAX_S and _shades_differ(old, new))
        edit: tuple[Flag, ...] = ("zoom",) if _is_zoom(old, new) else ("cut",) if cut or pointer_jumped else ()
        return (*edit, "footage") if footage[1] else edit
    # A zoom towards the rim leaves much of that in place. A page's own zoom would not reach it at all.
    if (
        large
        and changed.y0 < RIM_SHARE * after.box.height
        and changed.width > 0.95 * after.box.width
        and _is_zoom(old, new)
    ):
        return ("zoom",)
    return ("cut",) if pointer_jumped else ()


def _thumbnail(picture: Picture) -> np.ndarray:
    height, width = picture.y.shape
    factor = min(1.0, THUMBNAIL_WIDTH_PX / max(height, width))
    return cv2.resize(
        picture.y,
        (max(8, round(width * factor)), max(8, round(height * factor))),
        interpolation=cv2.INTER_AREA,
    )


def _is_footage(picture: Picture) -> bool:
    """Interfaces are painted in a few exact shades, and a camera's picture is spread over many."""
    counts = np.bincount(picture.y[::4, ::4].ravel(), minlength=256)[20:]  # black bars belong to neither
    return bool(counts.sum() > 0.3 * picture.y.size / 16 and np.sort(counts)[-4:].sum() < 0.25 * counts.sum())


def _rim_replaced(old: np.ndarray, new: np.ndarray) -> bool:
    """Whether nothing along the top and bottom stayed in place. A dimmed page keeps its edges, so it stays."""
    rim = max(2, round(RIM_SHARE * len(old)))
    total = 0
    for band in (slice(0, rim), slice(-rim, None), slice(rim, 3 * rim)):
        first, second = (np.abs(np.diff(plane[band].astype(np.int16), axis=1)) for plane in (old, new))
        edges = np.maximum(first, second) > 12
        same = np.count_nonzero(edges & (np.minimum(first, second) > 0.3 * np.maximum(first, second)))
        if np.count_nonzero(edges) > 40 and same > 0.55 * np.count_nonzero(edges):
            return False
        total += int(np.count_nonzero(edges))
    return total > 40 and not _slid(old, new)


def _shades_differ(old: np.ndarray, new: np.ndarray) -> bool:
    """A full-screen program redraws its rim too, but keeps its colours."""
    first, second = (np.bincount(plane.ravel() // 16, minlength=16) for plane in (old, new))
    return bool(np.abs(first - second).sum() > 0.4 * old.size)


def _slid(old: np.ndarray, new: np.ndarray) -> bool:
    """A page with no window around it takes its rim along when it scrolls."""
    (shift_x, _), strength = cv2.phaseCorrelate(old.astype(np.float32), new.astype(np.float32))
    return bool(strength > 0.25 and abs(shift_x) < 1)


def _is_zoom(old: np.ndarray, new: np.ndarray) -> bool:
    """Whether one picture is the other, magnified."""
    old, new = (plane[: round(ABOVE_CAPTIONS_SHARE * len(plane))] for plane in (old, new))
    finder = cv2.ORB.create(600, edgeThreshold=12)
    (old_points, old_codes), (new_points, new_codes) = (finder.detectAndCompute(plane, None) for plane in (old, new))
    if old_codes is None or new_codes is None:
        return False
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(old_codes, new_codes)
    if len(matches) < 12:
        return False
    source = np.array([old_points[match.queryIdx].pt for match in matches], np.float32)
    target = np.array([new_points[match.trainIdx].pt for match in matches], np.float32)
    transform, agreeing = cv2.estimateAffinePartial2D(source, target)
    if transform is None or np.count_nonzero(agreeing) < 12:
        return False
    if abs(transform[0, 1]) > 0.02 or not 0.2 < transform[0, 0] < 5 or abs(transform[0, 0] - 1) < 0.02:
        return False
    # Letters match one another all over a page of text, so the pixels must agree as well.
    warped, shown = (cv2.warpAffine(plane, transform, new.shape[::-1]) for plane in (old, np.ones_like(old)))
    first, second = (cv2.blur(plane, (5, 5))[shown > 0].astype(np.float32) for plane in (warped, new))
    return bool(first.size and (first - second).var() < 0.5 * second.var())
