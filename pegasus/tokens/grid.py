"""Which parts of a frame the backbone sees, and at what size."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pegasus.geometry import Box
from pegasus.tokens.settings import TokenSettings
from pegasus.video.picture import Picture

REGION_MARGIN_PX = 4
MIN_REGION_PX = 32  # a lone character means more with its neighbours


@dataclass(frozen=True)
class Grid:
    """The cells of a frame, row by row, and the input sizes of cells and regions."""

    width: int
    height: int
    columns: int
    rows: int
    cell_px: int
    region_px: tuple[int, ...]

    @classmethod
    def fit(cls, frame: Box, settings: TokenSettings) -> Grid:
        """Trade the number of cells against their squareness: 8x4 for 16:9, 6x5 for 4:3, 4x8 for portrait."""
        most = settings.max_cells

        def cost(shape: tuple[int, int]) -> float:
            stretch = math.log(frame.width * shape[1] / (frame.height * shape[0]))
            return abs(stretch) + 3 * math.log(most / math.prod(shape))

        shapes = [
            (min(columns, frame.width), min(rows, frame.height))
            for columns in range(1, most + 1)
            for rows in range(1, most // columns + 1)
        ]
        return cls(frame.width, frame.height, *min(shapes, key=cost), settings.cell_px, settings.region_px)

    def __len__(self) -> int:
        return self.columns * self.rows

    @property
    def frame(self) -> Box:
        return Box(0, 0, self.width, self.height)

    @property
    def cells(self) -> np.ndarray:
        """(cells, 4) boxes."""
        return _cells(self.width, self.height, self.columns, self.rows)

    def images(self, picture: Picture) -> np.ndarray:
        """(cells, cell_px, cell_px, 3) uint8 RGB."""
        side_px = self.cell_px
        sheet = picture.rgb((self.columns * side_px, self.rows * side_px))
        return (
            sheet.reshape(self.rows, side_px, self.columns, side_px, 3).swapaxes(1, 2).reshape(-1, side_px, side_px, 3)
        )

    def crops(self, boxes: np.ndarray) -> np.ndarray:
        """For (..., 4) changed boxes, the part of the frame to embed. Corners are even, as colour planes need."""
        low, high = boxes[..., :2], boxes[..., 2:]
        margin = np.maximum(REGION_MARGIN_PX, (MIN_REGION_PX - (high - low)) // 2)
        corners = np.concatenate([(low - margin) // 2 * 2, (high + margin + 1) // 2 * 2], axis=-1)
        return corners.clip(0, [self.width, self.height] * 2)

    def input_px(self, crops: np.ndarray) -> np.ndarray:
        """The largest input size that each crop's area fills, or else the smallest."""
        sizes_px = np.sort(self.region_px)
        filled = np.searchsorted(sizes_px**2, _sides(crops).prod(axis=-1), side="right")
        return sizes_px[np.maximum(filled - 1, 0)]

    def touched(self, boxes: np.ndarray) -> np.ndarray:
        """(..., regions, 4) boxes to (..., cells): whether any box reaches into the cell. Unused boxes are zeros."""
        boxes = boxes[..., None, :]
        overlap = (boxes[..., :2] < self.cells[:, 2:]) & (boxes[..., 2:] > self.cells[:, :2])
        return np.any(np.all(overlap, axis=-1), axis=-2)

    def covered(self, boxes: np.ndarray) -> np.ndarray:
        """(steps, regions, 4) to (steps, cells): whether a box holds the whole cell, in at least as much detail."""
        crops = self.crops(boxes)
        coarsest_px = _sides(crops) * self.cell_px / self.input_px(crops)[..., None]
        # Few boxes are both as large as a cell and this detailed, so only those are set against every cell.
        cell_sides = _sides(self.cells)
        able = np.nonzero(np.all((_sides(boxes) >= cell_sides.min(0)) & (coarsest_px <= cell_sides.max(0)), axis=-1))
        covered, chosen = np.zeros((*boxes.shape[:-2], len(self)), bool), boxes[able][:, None]
        if not len(chosen):
            return covered
        holds = (chosen[..., :2] <= self.cells[:, :2]) & (chosen[..., 2:] >= self.cells[:, 2:])
        np.logical_or.at(covered, able[:-1], np.all(holds & (coarsest_px[able][:, None] <= cell_sides), axis=-1))
        return covered


@lru_cache
def _cells(width: int, height: int, columns: int, rows: int) -> np.ndarray:
    xs, ys = np.rint(np.linspace(0, width, columns + 1)), np.rint(np.linspace(0, height, rows + 1))
    corners = [*np.meshgrid(xs[:-1], ys[:-1]), *np.meshgrid(xs[1:], ys[1:])]
    cells = np.stack(corners, axis=-1).reshape(-1, 4).astype(np.int32)
    cells.flags.writeable = False
    return cells


def _sides(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., 2:].astype(np.int64) - boxes[..., :2]
