"""Boxes: (x0, y0, x1, y1) in pixels, with the right and bottom edges excluded."""

import math
from collections.abc import Iterable
from typing import NamedTuple


class Box(NamedTuple):
    x0: int
    y0: int
    x1: int
    y1: int

    @property
    def width(self) -> int:
        return self.x1 - self.x0

    @property
    def height(self) -> int:
        return self.y1 - self.y0

    @property
    def area(self) -> int:
        return (self.x1 - self.x0) * (self.y1 - self.y0)

    @property
    def side(self) -> int:
        """The longer side."""
        return max(self.x1 - self.x0, self.y1 - self.y0)

    @property
    def centre(self) -> tuple[float, float]:
        return (self.x0 + self.x1) / 2, (self.y0 + self.y1) / 2

    @property
    def slices(self) -> tuple[slice, slice]:
        """The index of this box in an image."""
        return slice(self.y0, self.y1), slice(self.x0, self.x1)

    def within(self, outer: Box) -> tuple[slice, slice]:
        """The index of this box's visible part in the crop of `outer`."""
        return self.clipped(outer).moved(-outer.x0, -outer.y0).slices

    def moved(self, dx: int, dy: int) -> Box:
        return Box(self.x0 + dx, self.y0 + dy, self.x1 + dx, self.y1 + dy)

    def padded(self, margin: int) -> Box:
        return Box(self.x0 - margin, self.y0 - margin, self.x1 + margin, self.y1 + margin)

    def scaled(self, factor: float) -> Box:
        """The smallest whole-pixel box that holds this one at another scale."""
        x0, y0, x1, y1 = self.x0 * factor, self.y0 * factor, self.x1 * factor, self.y1 * factor
        return Box(math.floor(x0), math.floor(y0), math.ceil(x1), math.ceil(y1))

    def clipped(self, other: Box) -> Box:
        """The part inside `other`; it has no area if there is none."""
        x0, y0 = min(max(self.x0, other.x0), other.x1), min(max(self.y0, other.y0), other.y1)
        return Box(x0, y0, max(x0, min(self.x1, other.x1)), max(y0, min(self.y1, other.y1)))

    def touches(self, other: Box, margin: float = 0) -> bool:
        return (
            self.x0 - margin < other.x1
            and other.x0 < self.x1 + margin
            and self.y0 - margin < other.y1
            and other.y0 < self.y1 + margin
        )

    def gap_to(self, point: tuple[float, float]) -> float:
        x, y = point
        return math.hypot(max(self.x0 - x, x - self.x1, 0), max(self.y0 - y, y - self.y1, 0))

    def share_in(self, other: Box) -> float:
        """The fraction of this box that lies inside `other`."""
        return self.clipped(other).area / max(self.area, 1) if self.touches(other) else 0.0

    def iou(self, other: Box) -> float:
        if not self.touches(other):
            return 0.0
        shared = self.clipped(other).area
        return shared / (self.area + other.area - shared)


def hull(boxes: Iterable[Box]) -> Box:
    """The smallest box that holds all of `boxes`."""
    x0, y0, x1, y1 = zip(*boxes, strict=True)
    return Box(min(x0), min(y0), max(x1), max(y1))
