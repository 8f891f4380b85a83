"""The plain data that the screen detector's stages share. Places are in working pixels."""

import math
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

import cv2
import numpy as np

from pegasus.geometry import Box
from pegasus.video.picture import Frame

STRONG_LEVELS = 48  # a luma difference that neither a codec nor a soft highlight reaches
FAINT_LEVELS = 20
MAX_LINE_HEIGHT_PX = 64


class Role(Enum):
    ACTION = auto()
    NOISE = auto()
    POINTER = auto()
    CARET = auto()
    CLOCK = auto()
    ANIMATION = auto()
    HOVER = auto()
    TRIM = auto()  # scrollbars and status bubbles, which come and go around actions


@dataclass(eq=False)
class Blob:
    """One connected patch of change between two consecutive frames."""

    time_s: float
    box: Box
    pixel_count: int
    score: float  # the logarithm of the summed LAB distance
    # The changed pixels and the luma around them, each the shape of `box`. Sweeping changes go without.
    mask: np.ndarray | None = None
    before: np.ndarray | None = None
    after: np.ndarray | None = None
    role: Role = Role.ACTION

    def keep_only(self, mask: np.ndarray) -> None:
        """Shrink to a part of the mask. The luma outside that part is left as if it had not changed."""
        assert self.before is not None and self.after is not None
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        tight, count = Box(x, y, x + width, y + height), int(np.count_nonzero(mask))
        self.score += math.log(count / self.pixel_count)
        self.box, self.pixel_count, self.mask = tight.moved(*self.box[:2]), count, mask[tight.slices]
        self.before = self.before[tight.slices]
        self.after = np.where(self.mask, self.after[tight.slices], self.before)
        for derived in ("levels", "peak_levels", "core"):
            self.__dict__.pop(derived, None)

    @property
    def is_hollow(self) -> bool:
        """Whether it is an outline with next to nothing changed inside."""
        if self.mask is None:
            return False
        rim = self.box.height // 4
        return int(np.count_nonzero(self.mask[rim:-rim, rim:-rim])) < 0.2 * self.pixel_count

    @property
    def is_faint(self) -> bool:
        """Whether it could be one step of a slow fade."""
        weak = self.mask is None or self.peak_levels < FAINT_LEVELS
        return weak and math.exp(self.score) < FAINT_LEVELS / 2 * self.pixel_count

    @cached_property
    def levels(self) -> np.ndarray:
        """How far each pixel's luma moved; zero outside the mask."""
        assert self.before is not None and self.after is not None and self.mask is not None
        return np.abs(self.after.astype(np.int16) - self.before) * self.mask

    @cached_property
    def peak_levels(self) -> int:
        return 255 if self.mask is None else int(self.levels.max())

    @cached_property
    def core(self) -> np.ndarray:
        """The pixels that changed most, cropped to fit: the shape without its compression halo."""
        strong = self.levels >= 0.45 * self.peak_levels if self.peak_levels > 12 else self.mask
        assert strong is not None
        rows, columns = np.flatnonzero(strong.any(axis=1)), np.flatnonzero(strong.any(axis=0))
        return strong[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


@dataclass(frozen=True)
class Sighting:
    """Where the pointer is in one frame."""

    box: Box
    tip: tuple[int, int]
    set_off_s: float  # when its latest movement began
    jumped: bool = False  # a pointer that otherwise glides came here in one step


@dataclass(eq=False)
class Step:
    """One analysed frame. Most give up their picture early, to bound memory."""

    time_s: float
    interval_s: float  # between frames, which a variable rate shows only when something moves
    frame: Frame | None
    blobs: list[Blob] = field(default_factory=list)
    threshold: float = 0.0
    pointer: Sighting | None = None
    dragging: bool = False
    scrolled: Box | None = None  # a large patch whose content moved up or down
    scroll_px: int = 0  # how far up
