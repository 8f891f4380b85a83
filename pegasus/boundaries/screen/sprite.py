"""The picture of a small thing drawn over the screen, such as the pointer, and how to find it again."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from pegasus.boundaries.regions import components, without_lines
from pegasus.boundaries.screen.steps import STRONG_LEVELS, Blob
from pegasus.geometry import Box

MIN_PIXELS = 8
MAX_SIDE_PX = 100
MATCH_SHARE = 0.35  # of the squared error that the background would have
OUTLINE_WEIGHT = 0.3
NUDGE_PX = 3


@dataclass(frozen=True, eq=False)
class Sprite:
    luma: np.ndarray
    mask: np.ndarray  # the pixels known to be its own; those that match the background are missing

    @classmethod
    def cut(cls, drawn: np.ndarray, background: np.ndarray) -> tuple[Sprite, Box] | None:
        """Whatever stands out from `background` in `drawn`, and its place there."""
        mask = cv2.absdiff(drawn, background) > STRONG_LEVELS
        if max(mask.shape) > MAX_SIDE_PX // 2:
            mask = without_lines(mask.view(np.uint8), MAX_SIDE_PX // 2 + 11).view(bool)
        if np.count_nonzero(mask) < MIN_PIXELS:
            return None
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        box = Box(x, y, x + width, y + height)
        return cls(drawn[box.slices].copy(), mask[box.slices]), box

    @cached_property
    def pixel_count(self) -> int:
        return int(np.count_nonzero(self.mask))

    @property
    def is_solid(self) -> bool:
        """Carets and bars are; pointers are not."""
        filled = self.pixel_count > 0.85 * self.mask.size and self.luma[self.mask].std() < 30
        return bool(filled or min(self.mask.shape) < 4)

    @cached_property
    def tip(self) -> tuple[int, int]:
        """Symmetric pointers act at their centre; arrows and hands at their highest point."""
        height, width = self.mask.shape
        symmetric = np.count_nonzero(self.mask & self.mask[::-1, ::-1]) > 0.75 * self.pixel_count
        return (width // 2, height // 2) if symmetric else (int(self.mask[0].argmax()), 0)

    def unlikeness(self, other: Sprite) -> float:
        """The largest ratio between the two in height and in ink: 1 when they are the same size."""
        heights, inks = len(self.mask) / len(other.mask), (self.pixel_count / other.pixel_count) ** 0.5
        return max(heights, 1 / heights, inks, 1 / inks)

    @cached_property
    def _template(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Weights, weighted luma, and the error that a blank patch would have.

        Pixels beside the mask count a little: the outline is among them whenever it matches the background.
        """
        beside = cv2.dilate(self.mask.view(np.uint8), np.ones((3, 3), np.uint8))
        weights = np.where(self.mask, 1, OUTLINE_WEIGHT * beside).astype(np.float32)
        mean = np.average(self.luma, weights=weights)
        return weights, self.luma * weights, float((weights * np.square(self.luma - mean)).sum())

    def fits(self, crop: np.ndarray) -> bool:
        """Whether it is drawn in this crop of its own shape."""
        weights, _, blank_error = self._template
        return bool((weights * np.square(crop.astype(np.float32) - self.luma)).sum() < MATCH_SHARE * blank_error)

    def find(self, now: np.ndarray, before: np.ndarray) -> tuple[Box, float] | None:
        """Where it has newly appeared in `now`, and the share of the error that remains there."""
        height, width = self.mask.shape
        if now.shape[0] < height or now.shape[1] < width:
            return None
        weights, values, blank_error = self._template
        errors = []
        for crop in (now.astype(np.float32), before.astype(np.float32)):
            squares = cv2.filter2D(crop * crop, -1, weights, anchor=(0, 0))
            products = cv2.filter2D(crop, -1, values, anchor=(0, 0))
            error = squares - 2 * products + (values * self.luma).sum()
            errors.append(error[: now.shape[0] - height + 1, : now.shape[1] - width + 1])
        # It must fit much better than it did there before, and much better than a blank patch would.
        slack = 100 * self.pixel_count
        shares = (errors[0] + slack) / (np.minimum(errors[1], 1.5 * blank_error) + slack)
        remaining, _, (x, y), _ = cv2.minMaxLoc(shares)
        return (Box(x, y, x + width, y + height), remaining) if remaining < MATCH_SHARE else None


def nudge(blob: Blob, before: np.ndarray, now: np.ndarray) -> tuple[int, int] | None:
    """How far a small shape has slid, if that explains the blob. The arrays are whole luma planes."""
    wider = blob.box.padded(NUDGE_PX)
    if blob.mask is None or blob.box.side > MAX_SIDE_PX // 2 or min(blob.box.width, blob.box.height) < 7:
        return None
    if blob.peak_levels <= STRONG_LEVELS or wider.share_in(Box(0, 0, now.shape[1], len(now))) < 1:
        return None
    # It must hold both ways, or anything that vanished would pass for the background sliding over it.
    forth, back = (
        cv2.matchTemplate(source[wider.slices], target[blob.box.slices], cv2.TM_SQDIFF)
        for source, target in ((now, before), (before, now))
    )
    errors = np.maximum(forth, back[::-1, ::-1])
    least, _, (x, y), _ = cv2.minMaxLoc(errors)
    return (x - NUDGE_PX, y - NUDGE_PX) if least < 0.25 * errors[NUDGE_PX, NUDGE_PX] else None


def marks(blob: Blob) -> list[Box]:
    """The small, high-contrast parts of a blob: where a pointer may have come or gone amid a highlight."""
    if blob.mask is None or blob.peak_levels <= STRONG_LEVELS:
        return []
    if blob.box.side <= MAX_SIDE_PX // 2:
        return [blob.box]
    strong = (blob.levels > STRONG_LEVELS).view(np.uint8)
    if np.count_nonzero(strong) > 4 * MAX_SIDE_PX**2:
        return []
    parts = components(without_lines(strong, MAX_SIDE_PX // 2 + 11), most=16)
    return [box.moved(*blob.box[:2]) for box, _ in parts if box.side <= 2 * MAX_SIDE_PX and box.height >= 4]
