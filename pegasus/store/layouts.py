"""Which tokens each layout holds. A step has a slot for each cell, then the slots of `TAIL_KINDS`."""

from typing import Literal, get_args

import numpy as np

from pegasus.boundaries.regions import MAX_BOXES
from pegasus.store.tables import EMBEDDING_ROWS, KEYFRAME_SLOT, REGION_SLOTS, named, step_boxes
from pegasus.tokens.grid import Grid
from pegasus.tokens.steps import NONE, SUMMARIES

Layout = Literal["full", "compact"]
LAYOUTS: tuple[Layout, ...] = get_args(Layout)
TAIL_KINDS = ("keyframe", *("delta",) * MAX_BOXES, *("summary",) * SUMMARIES, "separator")


def check_layout(layout: str) -> None:
    if layout not in LAYOUTS:
        raise ValueError(f"layout must be 'full' or 'compact', not {layout!r}")


def present_slots(steps: np.ndarray, rows: np.ndarray, grid: Grid, layout: Layout) -> np.ndarray:
    """(steps, slots) bool. The first step opens the sequence, and so has the whole grid."""
    ids, is_event = rows[:, EMBEDDING_ROWS], named(steps)["event"] != NONE
    cells = shown_cells(is_event, step_boxes(steps), grid)
    if layout == "compact":
        cell_ids = ids[:, : len(grid)]
        cells[1:] &= cell_ids[1:] != np.take_along_axis(cell_ids, latest_shown(cells), axis=0)[:-1]
    regions = ids[:, REGION_SLOTS][:, ::2] != NONE
    tail = [ids[:, KEYFRAME_SLOT] != NONE, *regions.T, *[is_event] * SUMMARIES, np.ones(len(steps), bool)]
    return np.column_stack([cells, *tail])


def shown_cells(is_event: np.ndarray, boxes: np.ndarray, grid: Grid) -> np.ndarray:
    """(steps, cells) bool: the cells of the full layout."""
    shown = is_event[:, None] & ~grid.covered(boxes)
    shown[:1] = True
    return shown


def latest_shown(shown: np.ndarray) -> np.ndarray:
    """For each step and cell, the last step so far that shows the cell."""
    return np.maximum.accumulate(shown * np.arange(len(shown))[:, None], axis=0)
