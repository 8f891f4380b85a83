"""Which pixels really changed between two pictures, as opposed to being coded differently."""

from __future__ import annotations

import cv2
import numpy as np

from pegasus.video.picture import Picture

MIN_LEVELS = 6  # the smallest change of an 8-bit value that can count

# Codec noise gathers around edges, grows with their contrast, and averages to nothing. So a pixel has changed
# if it moved by a good share of the contrast around it, or if its neighbourhood moved together.
PIXEL_SHARE_OF_CONTRAST = 0.3
MEAN_SHARE_OF_CONTRAST = 0.05
CONTRAST_WINDOW = np.ones((15, 15), np.uint8)
MEAN_WINDOW = (5, 5)
CHROMA_STRICTNESS = 1.4  # encoders spend fewer bits on colour


def changed_pixels(before: Picture, after: Picture, strictness: float = 1.0) -> np.ndarray:
    """(H, W) uint8, 255 where the pictures differ by more than noise. Higher `strictness` tolerates more noise."""
    mask = _changed_in_plane(before.y, after.y, strictness)
    if mask is None:
        mask = np.zeros(after.y.shape, np.uint8)
    for old, new in zip(before.planes[1:], after.planes[1:], strict=True):
        coloured = _changed_in_plane(old, new, strictness * CHROMA_STRICTNESS)
        if coloured is not None:
            doubled = cv2.resize(coloured, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
            mask |= doubled[: mask.shape[0], : mask.shape[1]]
    return mask


def _changed_in_plane(before: np.ndarray, after: np.ndarray, strictness: float) -> np.ndarray | None:
    floor = MIN_LEVELS * strictness
    moved = cv2.absdiff(before, after)
    if moved.max() < floor:
        return None
    contrast = cv2.min(*(cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, CONTRAST_WINDOW) for plane in (before, after)))
    alone = cv2.convertScaleAbs(contrast, alpha=PIXEL_SHARE_OF_CONTRAST * strictness**0.5, beta=floor + 2)
    together = cv2.convertScaleAbs(contrast, alpha=MEAN_SHARE_OF_CONTRAST * strictness, beta=floor)
    mean_moved = cv2.absdiff(cv2.blur(before, MEAN_WINDOW), cv2.blur(after, MEAN_WINDOW))
    shifted = cv2.compare(cv2.min(mean_moved, moved), together, cv2.CMP_GE)
    return cv2.compare(moved, alone, cv2.CMP_GE) | shifted


def lab_distance(before: Picture, after: Picture, mask: np.ndarray, samples: int = 256) -> float:
    """The CIELAB distance between two pictures, summed over `mask` and estimated from a sample of it."""
    where = np.flatnonzero(mask)
    rows, columns = np.divmod(where[:: len(where) // samples + 1], mask.shape[1])
    half = rows // 2, columns // 2
    sampled = [(picture.y[rows, columns], picture.cb[half], picture.cr[half]) for picture in (before, after)]
    y, cb, cr = (np.stack(plane) for plane in zip(*sampled, strict=True))
    lab = _lab(Picture(y, cb, cr, after.matrix, after.full_range).rgb())
    return float(np.sqrt(np.square(lab[0] - lab[1]).sum(axis=1)).mean()) * len(where)


_LEVELS = np.arange(256) / 255
_LINEAR = np.where(_LEVELS > 0.04045, ((_LEVELS + 0.055) / 1.055) ** 2.4, _LEVELS / 12.92)
_XYZ_OVER_WHITE = np.array([[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0178, 0.1095, 0.8727]])
_LAB_AXES = np.array([[0, 116, 0], [500, -500, 0], [0, 200, -200]])


def _lab(rgb: np.ndarray) -> np.ndarray:
    # OpenCV builds tables on its first LAB conversion, which takes longer than a short clip's whole detection.
    xyz = _LINEAR[rgb] @ _XYZ_OVER_WHITE.T
    return np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116) @ _LAB_AXES.T
