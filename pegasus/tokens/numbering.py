"""From each step's images to the few that the backbone has not seen yet. This half of encoding needs no torch."""

import cv2
import numpy as np

from pegasus.boundaries.regions import MAX_BOXES
from pegasus.tokens.cache import BESIDE_LARGE_CHANGE, ELSEWHERE, IN_EVENT, ImageCache
from pegasus.tokens.cutter import Cuttings
from pegasus.tokens.overviews import Overviews
from pegasus.tokens.steps import NONE, Shot, Step, box_array

LARGE_CHANGE_CELLS, LARGE_CHANGE_LEVELS = 5, 40


class Numbering:
    """Numbers the images of one recording's steps, which must come in order."""

    def __init__(self, reuse: bool) -> None:
        self._reuse, self._cache = reuse, ImageCache(reuse)
        self._overviews = Overviews(self._cache)
        self._cells: list[tuple[int, np.ndarray]] = []  # each cell's number, and the pixels embedded under it

    def shot(self, cut: Cuttings) -> Shot:
        if cut.cells is not None:
            self._update_cells(cut.cells, cut.grid.touched(box_array(cut.event)))
        region_ids = np.full((MAX_BOXES, 2), NONE)
        for index, (before, after) in enumerate(cut.regions):
            # However slight the change, its two states must not be taken for one another.
            levels = min(IN_EVENT.peak_levels, cv2.norm(before, after, cv2.NORM_INF) // 3)
            tolerance = IN_EVENT._replace(peak_levels=levels)
            region_ids[index] = [self._cache.number(image, tolerance)[0] for image in (before, after)]
        keyframe_id = NONE if cut.keyframe is None else self._cache.number(cut.keyframe, ELSEWHERE)[0]
        changed_share = sum(box.area for box in cut.event.boxes) / cut.grid.frame.area if cut.event else 0.0
        overview_id = NONE if cut.overview is None else self._overviews.number(cut.overview, changed_share)
        cell_ids = np.array([number for number, _ in self._cells])
        step = Step(cut.time_s, cut.event, cut.grid, cell_ids, region_ids, keyframe_id, overview_id, cut.pixels)
        return Shot(step, self._cache.take_new())

    def _update_cells(self, images: np.ndarray, touched: np.ndarray) -> None:
        """Each cell is compared with the pixels last embedded for it, so that slow changes add up."""
        old = self._cells if self._reuse else []
        peaks = [cv2.norm(pixels, image, cv2.NORM_INF) for (_, pixels), image in zip(old, images, strict=False)]
        large = sum(peak > LARGE_CHANGE_LEVELS for peak in peaks) >= LARGE_CHANGE_CELLS
        self._cells = []
        for index, image in enumerate(images):
            tolerance = IN_EVENT if touched[index] else BESIDE_LARGE_CHANGE if large else ELSEWHERE
            kept = old and tolerance.allows(old[index][1], image)
            self._cells.append(old[index] if kept else self._cache.number(image, IN_EVENT))
