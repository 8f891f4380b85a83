"""The picture of a small thing drawn over the screen, such as the pointer, and how to find it again."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from pegasus.boundaries.screen.steps import STRONG_LEVELS
from pegasus.geometry import Box

MIN_PIXELS = 8
MATCH_SHARE = 0.3  # a match may keep this share of the squared error of the background that it covered


@dataclass(frozen=True, eq=False)
class Sprite:
    luma: np.ndarray
    mask: np.ndarray  # the pixels known to be its own; those that match the background are missing

    @classmethod
    def cut(cls, drawn: np.ndarray, background: np.ndarray) -> tuple[Sprite, Box] | None:
        """Whatever stands out from `background` in `drawn`, and its place there."""
        mask = cv2.absdiff(drawn, background) > STRONG_LEVELS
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
        return self.pixel_count > 0.85 * self.mask.size or min(self.mask.shape) < 4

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

    def find(self, now: np.ndarray, before: np.ndarray) -> tuple[Box, float] | None:
        """Where it has newly appeared in `now`, and the share of the error that remains there."""
        height, width = self.mask.shape
        if now.shape[0] < height or now.shape[1] < width:
            return None
        weights = self.mask.astype(np.float32)
        values = self.luma * weights
        errors = []
        for crop in (now.astype(np.float32), before.astype(np.float32)):
            squares = cv2.filter2D(crop * crop, -1, weights, anchor=(0, 0))
            products = cv2.filter2D(crop, -1, values, anchor=(0, 0))
            error = squares - 2 * products + np.square(values).sum()
            errors.append(error[: now.shape[0] - height + 1, : now.shape[1] - width + 1])
        # The constant keeps a background that already looked like the sprite from being a match.
        slack = 150 * self.pixel_count
        remaining, _, (x, y), _ = cv2.minMaxLoc((errors[0] + slack) / (errors[1] + slack))
        return (Box(x, y, x + width, y + height), remaining) if remaining < MATCH_SHARE else None
