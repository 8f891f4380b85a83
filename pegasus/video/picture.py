"""Pixels as decoders produce them. RGB costs as much as decoding, so it is made only for the crops in use."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import cv2
import numpy as np

from pegasus.geometry import Box

# The red and blue shares of luma in each standard.
LUMA_WEIGHTS = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}


@dataclass(frozen=True, eq=False)
class Picture:
    """An upright 8-bit YCbCr 4:2:0 image: `y` is (H, W); `cb` and `cr` are half that, rounded up.

    `np.asarray(picture)` gives RGB.
    """

    y: np.ndarray
    cb: np.ndarray
    cr: np.ndarray
    matrix: str = "bt709"
    full_range: bool = False

    @classmethod
    def of(cls, pixels: Picture | np.ndarray) -> Picture:
        """Take a picture as it is, or copy one from an (H, W, 3) uint8 RGB array."""
        if isinstance(pixels, Picture):
            return pixels
        rgb = np.ascontiguousarray(pixels)
        if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8 or not rgb.size:
            raise ValueError(f"a frame must be (height, width, 3) uint8 RGB, not {rgb.shape} {rgb.dtype}")
        y, cb, cr = cv2.split(cv2.transform(rgb, _from_rgb("bt709", False)[:3]))
        return cls(y, cb, cr).resized(rgb.shape[1], rgb.shape[0])

    @property
    def planes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.y, self.cb, self.cr

    @cached_property
    def box(self) -> Box:
        return Box(0, 0, self.y.shape[1], self.y.shape[0])

    @property
    def to_rgb(self) -> np.ndarray:
        """The (3, 4) affine map from its YCbCr to RGB."""
        return _to_rgb(self.matrix, self.full_range)

    def crop(self, box: Box) -> Picture:
        """A view of the pixels in `box`."""
        x0, y0, x1, y1 = box
        half = slice(y0 // 2, (y1 + 1) // 2), slice(x0 // 2, (x1 + 1) // 2)
        return Picture(self.y[y0:y1, x0:x1], self.cb[half], self.cr[half], self.matrix, self.full_range)

    def resized(self, width: int, height: int) -> Picture:
        half = (width + 1) // 2, (height + 1) // 2
        if self.y.shape == (height, width) and self.cb.shape == half[::-1]:
            return self
        return replace(self, y=resize(self.y, (width, height)), cb=resize(self.cb, half), cr=resize(self.cr, half))

    def rgb(self, size: tuple[int, int] | None = None) -> np.ndarray:
        """(height, width, 3) uint8, squashed to `size` = (width, height) if one is given."""
        planes = [resize(plane, size or self.box[2:]) for plane in self.planes]
        return cv2.transform(cv2.merge(planes), self.to_rgb)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.rgb(), dtype)


@dataclass(frozen=True)
class Frame:
    """A picture and when it appeared, in seconds from the first frame."""

    time_s: float
    picture: Picture


def resize(plane: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize to (width, height), averaging along an axis that shrinks so that thin text does not alias."""
    smaller = min(size[0], plane.shape[1]), min(size[1], plane.shape[0])
    if smaller != plane.shape[1::-1]:
        plane = cv2.resize(plane, smaller, interpolation=cv2.INTER_AREA)
    return plane if smaller == size else cv2.resize(plane, size, interpolation=cv2.INTER_CUBIC)


@cache
def _to_rgb(matrix: str, full_range: bool) -> np.ndarray:
    return np.linalg.inv(_from_rgb(matrix, full_range))[:3]


@cache
def _from_rgb(matrix: str, full_range: bool) -> np.ndarray:
    """The (4, 4) affine map from RGB to YCbCr."""
    red, blue = LUMA_WEIGHTS[matrix]
    luma = np.array([red, 1 - red - blue, blue])
    black, luma_span, chroma_span = (0, 255, 255) if full_range else (16, 219, 224)
    affine = np.eye(4)
    affine[0] = [*luma * luma_span / 255, black]
    affine[1] = [*(np.array([0, 0, 1]) - luma) / (2 - 2 * blue) * chroma_span / 255, 128]
    affine[2] = [*(np.array([1, 0, 0]) - luma) / (2 - 2 * red) * chroma_span / 255, 128]
    return affine
