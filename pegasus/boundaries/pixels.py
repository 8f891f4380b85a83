"""Which pixels really changed between two pictures, as opposed to being coded differently."""

import cv2
import numpy as np

from pegasus.video.picture import Picture

MIN_LEVELS = 6  # the smallest change of an 8-bit value that can count

# Codec noise gathers around edges, grows with their contrast, and averages to nothing. So a pixel has changed
# if it moved by a good share of the contrast around it, or if its neighbourhood moved together.
PIXEL_SHARE_OF_CONTRAST = 0.3
MEAN_SHARE_OF_CONTRAST = 0.05
BAND_PX = 4
CONTRAST_WINDOW = np.ones((5, 15), np.uint8)  # in bands and in pixels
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
    contrast = cv2.min(_contrast(before), _contrast(after))
    alone, together = (
        cv2.convertScaleAbs(contrast, alpha=share, beta=least).repeat(BAND_PX, axis=0)[: len(moved)]
        for share, least in (
            (PIXEL_SHARE_OF_CONTRAST * strictness**0.5, floor + 2),
            (MEAN_SHARE_OF_CONTRAST * strictness, floor),
        )
    )
    mean_moved = cv2.absdiff(cv2.blur(before, MEAN_WINDOW), cv2.blur(after, MEAN_WINDOW))
    shifted = cv2.compare(cv2.min(mean_moved, moved), together, cv2.CMP_GE)
    return cv2.bitwise_or(cv2.compare(moved, alone, cv2.CMP_GE), shifted)


def _contrast(plane: np.ndarray) -> np.ndarray:
    """The range of values around each column of each band of rows. Pooling the rows first is four times faster."""
    if spare := -len(plane) % BAND_PX:
        plane = cv2.copyMakeBorder(plane, 0, spare, 0, 0, cv2.BORDER_REPLICATE)
    bands = plane.reshape(-1, BAND_PX, plane.shape[1])
    return cv2.dilate(bands.max(axis=1), CONTRAST_WINDOW) - cv2.erode(bands.min(axis=1), CONTRAST_WINDOW)


def lab_distance(before: Picture, after: Picture, mask: np.ndarray, samples: int = 128) -> float:
    """The CIELAB distance between two pictures, summed over `mask` and estimated from a sample of it."""
    where = mask.ravel().nonzero()[0]
    at = np.divmod(where[:: len(where) // samples + 1], mask.shape[1])
    half = at[0] // 2, at[1] // 2
    sampled = np.array([(picture.y[at], picture.cb[half], picture.cr[half]) for picture in (before, after)])
    to_rgb = after.to_rgb
    old, new = _lab(to_rgb[:, :3] @ sampled + to_rgb[:, 3:])
    return float(np.sqrt(np.square(old - new).sum(axis=0)).sum()) * len(where) / len(at[0])


_LEVELS = np.arange(256) / 255
_LINEAR = np.where(_LEVELS > 0.04045, ((_LEVELS + 0.055) / 1.055) ** 2.4, _LEVELS / 12.92)
_XYZ_OVER_WHITE = np.array([[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0178, 0.1095, 0.8727]])
_LAB_AXES = np.array([[0, 116, 0], [500, -500, 0], [0, 200, -200]], float)


def _lab(rgb: np.ndarray) -> np.ndarray:
    """From (..., 3, N) RGB. OpenCV builds tables on its first conversion, which takes longer than a short clip."""
    xyz = _XYZ_OVER_WHITE @ _LINEAR.take(rgb.astype(np.intp), mode="clip")
    return _LAB_AXES @ np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
