"""Token sequences, built from a store's arrays."""

import math
from collections import abc
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from pegasus.boundaries.regions import MAX_BOXES
from pegasus.store.layouts import TAIL_KINDS, Layout, check_layout, latest_shown, present_slots, shown_cells
from pegasus.store.tables import (
    DELTA_SLOTS,
    KEYFRAME_SLOT,
    SUMMARY_SLOTS,
    TOKEN_ROWS,
    RowMaker,
    Tables,
    named,
    step_boxes,
)
from pegasus.tokens.grid import Grid
from pegasus.tokens.positions import Basis, place_features, time_encoding
from pegasus.tokens.steps import KINDS, NONE, TOKEN_WIDTH, EncodedStep

KEYFRAME, GRID, DELTA, SUMMARY, SEPARATOR = range(len(KINDS))
ROW_FIELDS = ("tokens", "kind_index", "time_s", "box", "event", "step", "slot")


@dataclass(frozen=True, eq=False)
class Sequence:
    """Tokens in time order, with one row of each array for each token."""

    tokens: np.ndarray = field(repr=False)  # (N, 256) float32
    kind_index: np.ndarray = field(repr=False)  # (N,) into KINDS
    time_s: np.ndarray = field(repr=False)  # (N,) its event's start, or its keyframe's time
    box: np.ndarray = field(repr=False)  # (N, 4) pixels
    event: np.ndarray = field(repr=False)  # (N,) an index into the recording's events, or -1
    step: np.ndarray = field(repr=False)  # (N,) counted from 0 in this sequence; a separator closes each
    slot: np.ndarray = field(repr=False)  # (N,) its place within the step; a cell's is its index in the grid
    layout: Layout
    grid: Grid
    basis: Basis = field(repr=False)
    trimmed: bool = False  # tokens were dropped to meet a budget

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def kind(self) -> np.ndarray:
        """(N,) names: keyframe, grid, delta, summary or separator."""
        return np.array(KINDS)[self.kind_index]

    @property
    def box_shares(self) -> np.ndarray:
        """(N, 4) boxes as fractions of the frame."""
        return (self.box / (self.grid.frame[2:] * 2)).astype(np.float32)

    @property
    def position_encoding(self) -> np.ndarray:
        """(N, 256) to add to `tokens`: kind, place, and time since the sequence began."""
        places = place_features(self.kind_index, self.box_shares) @ self.basis.places
        return places + time_encoding(self.time_s - self.time_s[:1])

    def select(self, rows: np.ndarray) -> Sequence:
        return replace(self, **{name: getattr(self, name)[rows] for name in ROW_FIELDS})

    def expand(self) -> Sequence:
        """The full layout of this compact sequence."""
        if self.layout == "full":
            return self
        if self.trimmed:
            raise ValueError("a sequence that was cut to max_tokens cannot be expanded")
        cells, closing = len(self.grid), np.flatnonzero(self.kind_index == SEPARATOR)
        rows = np.full((len(closing), cells + len(TAIL_KINDS)), NONE)
        rows[self.step, self.slot] = np.arange(len(self))
        region_rows = rows[:, cells + 1 :][:, :MAX_BOXES, None]
        boxes = np.where(region_rows == NONE, 0, self.box[region_rows[..., 0]])
        carried = np.take_along_axis(rows[:, :cells], latest_shown(rows[:, :cells] != NONE), axis=0)
        rows[:, :cells] = np.where(shown_cells(self.event[closing] != NONE, boxes, self.grid), carried, NONE)
        step, full = np.nonzero(rows != NONE)[0], self.select(rows[rows != NONE])
        return replace(
            full, layout="full", step=step, time_s=self.time_s[closing][step], event=self.event[closing][step]
        )


def step_range(steps: np.ndarray, start_s: float | None, end_s: float | None) -> tuple[int, int]:
    """The steps that start at or after `start_s` and before `end_s`. The first frame's step only ever opens."""
    start_s, end_s = -math.inf if start_s is None else start_s, math.inf if end_s is None else end_s
    if not start_s <= end_s:
        raise ValueError(f"start_s must be a time that is not after end_s, not {start_s} and {end_s}")
    times_s = np.maximum.accumulate(named(steps)["time_s"])
    first, stop = np.searchsorted(times_s, [start_s, end_s]).clip(min=1).tolist()
    return first, stop


def build_sequence(
    tables: Tables,
    grid: Grid,
    basis: Basis,
    layout: Layout,
    first: int,
    stop: int,
    start_s: float | None = None,
    out: np.ndarray | None = None,
) -> Sequence:
    """Steps `first` to `stop`, opened by the whole grid as the step before them left it, dated `start_s`.

    The tokens have the type of `out`, and are its first rows if they fit in it.
    """
    check_layout(layout)
    steps, rows = (tables.read(name, first - 1, stop).copy() for name in ("steps", "rows"))
    columns = named(steps)
    if first > 1 or columns["event"][0] != NONE:
        columns["event"][0], rows[0, :, KEYFRAME_SLOT:] = NONE, NONE
    if start_s is not None:
        columns["time_s"][0] = max(start_s, columns["time_s"][0])
    step, slot = np.nonzero(present_slots(steps, rows, grid, layout))
    kind_index = np.array([GRID] * len(grid) + [KINDS.index(kind) for kind in TAIL_KINDS], np.uint8)[slot]
    if out is None or len(out) < len(step):
        out = np.empty((len(step), TOKEN_WIDTH), np.float32 if out is None else out.dtype)
    tokens = _gather(tables, rows[:, TOKEN_ROWS], step, slot, kind_index, basis, out[: len(step)])
    box, event = _slot_boxes(step_boxes(steps), grid)[step, slot], columns["event"].astype(np.int64)
    return Sequence(tokens, kind_index, columns["time_s"][step], box, event[step], step, slot, layout, grid, basis)


def _gather(
    tables: Tables,
    rows: np.ndarray,
    step: np.ndarray,
    slot: np.ndarray,
    kind_index: np.ndarray,
    basis: Basis,
    out: np.ndarray,
) -> np.ndarray:
    """Each stored vector is read and widened once, however many tokens repeat it."""
    wanted = np.column_stack([rows[:, : DELTA_SLOTS.stop], rows[:, SUMMARY_SLOTS], rows[:, -1]])[step, slot]
    pool, places = [basis.separator[None]], np.zeros(len(step), np.intp)
    is_delta = kind_index == DELTA
    for name, chosen in (("tokens", ~is_delta & (kind_index != SEPARATOR)), ("deltas", is_delta)):
        if chosen.any():
            low, high = int(wanted[chosen].min()), int(wanted[chosen].max())
            vectors = tables.read(name, low, high + 1)
            if name == "deltas" or out.dtype != np.float16:
                vectors = cv2.multiply(vectors, 1.0, dtype=cv2.CV_32F)  # twenty times as fast as NumPy's cast
            places[chosen] = wanted[chosen] - low + sum(map(len, pool))
            # Row by row, a slice gives the same bits as the whole, and no BLAS threads start inside a loader's workers.
            pool.append((vectors[:, None] @ basis.lift)[:, 0] if name == "deltas" else vectors)
    return np.concatenate(pool, dtype=out.dtype).take(places, axis=0, out=out, mode="clip")  # others use a buffer


def _slot_boxes(boxes: np.ndarray, grid: Grid) -> np.ndarray:
    """Summaries get the hull of their event's boxes; keyframes and separators get the whole frame."""
    slots = np.empty((len(boxes), len(grid) + len(TAIL_KINDS), 4), np.int32)
    slots[:, : len(grid)], slots[:, len(grid) :] = grid.cells, grid.frame
    tail, used = slots[:, len(grid) + 1 : -1], boxes[..., 2:3] > 0
    tail[:, :MAX_BOXES] = boxes
    hulls = np.column_stack([np.where(used, boxes[..., :2], grid.frame.side).min(axis=1), boxes[..., 2:].max(axis=1)])
    tail[used[:, 0, 0], MAX_BOXES:] = hulls[used[:, 0, 0], None]
    return slots


class _InMemory:
    def __init__(self, steps: abc.Sequence[EncodedStep]) -> None:
        maker = RowMaker()
        self._added = [maker.add(step) for step in steps]

    def read(self, name: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        return np.concatenate([rows[name] for rows in self._added])[start:stop]


def sequence_of(steps: abc.Sequence[EncodedStep], basis: Basis, layout: Layout) -> Sequence:
    """The sequence of consecutive steps that are in memory. The first gives only the opening grid if it is an event."""
    return build_sequence(_InMemory(steps), steps[0].step.grid, basis, layout, 1, len(steps))
