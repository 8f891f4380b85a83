"""The arrays of a store, and how steps become their rows and come back from them."""

import math
from collections.abc import Container, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Protocol

import numpy as np

from pegasus.boundaries.protocol import FLAGS
from pegasus.boundaries.regions import MAX_BOXES
from pegasus.boundaries.trace import TRACE_DTYPE, Moment
from pegasus.geometry import Box
from pegasus.store.format import ArraySpec
from pegasus.tokens.grid import Grid
from pegasus.tokens.positions import Basis
from pegasus.tokens.steps import DELTA_WIDTH, NONE, SUMMARIES, TOKEN_WIDTH, EncodedStep, RecordedEvent, Step, Tokens
from pegasus.video.settled import SettledPackets

BLOCK_TOKENS = 1024  # a block ends after the step that brings it to this many

# The columns of `steps`. Those of an event are NaN in other steps.
STEP_COLUMNS = (
    *("time_s", "event", "end_s", "before_s", "after_s", "pointer_x", "pointer_y", "flags", "continuing", "score"),
    *("trace_end", "overview", "pixels_key", "pixels_start", "pixels_after", "pixels_end"),
    *(f"box{index}_{corner}" for index in range(MAX_BOXES) for corner in Box._fields),
)
STEP_DTYPE = np.dtype([(name, "<f8") for name in STEP_COLUMNS])
# Each step has two lists in `rows`, one slot after another: the cells, then the slots below.
TOKEN_ROWS, EMBEDDING_ROWS = 0, 1
KEYFRAME_SLOT = -1 - 2 * MAX_BOXES
REGION_SLOTS = slice(-2 * MAX_BOXES, None)  # of embeddings: each region's before and after
DELTA_SLOTS = slice(-2 * MAX_BOXES, -MAX_BOXES)  # of tokens: rows of `deltas`
SUMMARY_SLOTS = slice(-MAX_BOXES, SUMMARIES - MAX_BOXES)


class Tables(Protocol):
    def read(self, name: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        """A run of rows of one array."""


def array_specs(grid: Grid, embedding_width: int) -> dict[str, ArraySpec]:
    """Chunks are about as large as a training window needs, since each is read and checked whole."""
    return {
        "steps": ArraySpec("<f8", (len(STEP_COLUMNS),), 256),
        "rows": ArraySpec("<i4", (2, len(grid) - KEYFRAME_SLOT), 256),
        "trace": ArraySpec("<f4", (len(Moment._fields),), 4096),
        "tokens": ArraySpec("<f2", (TOKEN_WIDTH,), 512),
        "deltas": ArraySpec("<f2", (DELTA_WIDTH,), 256),
        "basis": ArraySpec("<f2", (TOKEN_WIDTH,), Basis.ROWS),
        "embeddings": ArraySpec("<f2", (embedding_width,), 1024),
        "pooled": ArraySpec("<f2", (embedding_width,), 256),
        "pixels": ArraySpec("u1", (), 8 << 20),
    }


class RowMaker:
    """Turns one recording's steps, in order, into the rows to append to each array."""

    def __init__(self) -> None:
        self._events = self._tokens = self._deltas = self._moments = self._pixel_bytes = 0
        self._block_start = -BLOCK_TOKENS
        self._cell_rows: dict[int, int] = {}  # from embedding to token, within the block

    def add(self, encoded: EncodedStep) -> dict[str, np.ndarray]:
        step = encoded.step
        rows = np.full((1, 2, len(step.grid) - KEYFRAME_SLOT), NONE, np.int32)
        rows[0, EMBEDDING_ROWS] = [*step.cell_ids, step.keyframe_id, *step.region_ids.ravel()]
        new = {"rows": rows, "embeddings": encoded.embeddings}
        if step.event and step.event.trace is not None:
            new["trace"] = step.event.trace.view("<f4").reshape(-1, len(Moment._fields))
            self._moments += len(new["trace"])
        if step.event and step.event.embedding is not None:
            new["pooled"] = step.event.embedding[None].astype(np.float16)
        new["steps"] = self._step_row(step)
        if encoded.tokens:
            new |= self._token_rows(step, encoded.tokens, rows[0, TOKEN_ROWS])
        if step.pixels:
            new["pixels"] = np.frombuffer(b"".join(step.pixels.packets), np.uint8)
        return new

    def _token_rows(self, step: Step, tokens: Tokens, slots: np.ndarray) -> dict[str, np.ndarray]:
        if self._tokens - self._block_start >= BLOCK_TOKENS:
            self._block_start, self._cell_rows = self._tokens, {}
        new: list[np.ndarray] = []
        for cell, number in enumerate(step.cell_ids.tolist()):
            if number not in self._cell_rows:
                self._cell_rows[number] = self._tokens + len(new)
                new.append(tokens.cells[cell])
            slots[cell] = self._cell_rows[number]
        for first_slot, vectors in ((KEYFRAME_SLOT, tokens.keyframe), (SUMMARY_SLOTS.start, tokens.summaries)):
            slots[first_slot:][: len(vectors)] = self._tokens + len(new) + np.arange(len(vectors))
            new += list(vectors)
        slots[DELTA_SLOTS][: len(tokens.deltas)] = self._deltas + np.arange(len(tokens.deltas))
        self._tokens, self._deltas = self._tokens + len(new), self._deltas + len(tokens.deltas)
        return {"tokens": np.array(new, np.float16).reshape(-1, TOKEN_WIDTH), "deltas": tokens.deltas}

    def _step_row(self, step: Step) -> np.ndarray:
        values: dict[str, float] = {"time_s": step.time_s, "event": NONE, "trace_end": self._moments}
        values["overview"] = step.overview_id
        if event := step.event:
            values |= {name: getattr(event, name) for name in ("end_s", "before_s", "after_s", "continuing", "score")}
            values |= {"event": self._events, "flags": sum(1 << FLAGS.index(flag) for flag in set(event.flags))}
            values |= zip(("pointer_x", "pointer_y"), event.pointer or (), strict=False)
            self._events += 1
        if step.pixels:
            start, end = self._pixel_bytes, self._pixel_bytes + sum(map(len, step.pixels.packets))
            values |= {"pixels_key": step.pixels.is_key, "pixels_start": start, "pixels_end": end}
            values["pixels_after"], self._pixel_bytes = end - len(step.pixels.packets[-1]), end
        row = np.array([[values.get(name, math.nan) for name in STEP_COLUMNS]])
        row[0, -4 * MAX_BOXES :] = step.boxes.ravel()
        return row


def named(steps: np.ndarray) -> np.ndarray:
    """Rows of `steps` with their columns by name."""
    return steps.view(STEP_DTYPE)[:, 0]


def settled_s(steps: np.ndarray) -> np.ndarray:
    """For named steps, when the screen was as each one leaves it."""
    return np.where(np.isnan(steps["after_s"]), steps["time_s"], steps["after_s"])


def step_boxes(steps: np.ndarray) -> np.ndarray:
    return steps[:, -4 * MAX_BOXES :].astype(np.int32).reshape(-1, MAX_BOXES, 4)


def read_events(steps: np.ndarray) -> Iterator[RecordedEvent | None]:
    """For each row of `steps`, its event if it has one."""
    for row, boxes in zip(steps.tolist(), step_boxes(steps).tolist(), strict=True):
        values = dict(zip(STEP_COLUMNS, row, strict=True))
        if values["event"] == NONE:
            yield None
            continue
        yield RecordedEvent(
            start_s=values["time_s"],
            boxes=tuple(Box(*box) for box in boxes if any(box)),
            pointer=None if math.isnan(values["pointer_x"]) else (int(values["pointer_x"]), int(values["pointer_y"])),
            flags=tuple(flag for bit, flag in enumerate(FLAGS) if int(values["flags"]) >> bit & 1),
            continuing=bool(values["continuing"]),
            **{name: values[name] for name in ("end_s", "before_s", "after_s", "score")},
        )


def read_trace(tables: Tables) -> np.ndarray:
    """(moments,) of `TRACE_DTYPE`."""
    return tables.read("trace").view(TRACE_DTYPE)[:, 0]


def pixel_packets(tables: Tables, steps: np.ndarray, end: float = math.inf) -> Iterator[bytes]:
    """The pixel layer's packets for one or more consecutive named steps, up to the byte offset `end`."""
    edges = np.unique([steps[name] for name in ("pixels_start", "pixels_after", "pixels_end")]).astype(int)
    return (tables.read("pixels", start, stop).tobytes() for start, stop in pairwise(edges[edges <= end].tolist()))


def read_steps(tables: Tables, grid: Grid, arrays: Container[str] = ()) -> Iterator[Step]:
    """`arrays` names the optional ones to read too."""
    steps, ids = tables.read("steps"), tables.read("rows")[:, EMBEDDING_ROWS]
    traces = np.split(read_trace(tables), named(steps)["trace_end"][:-1].astype(int))
    for row, event, slots, trace in zip(named(steps), read_events(steps), ids, traces, strict=True):
        event, pixels = event and replace(event, trace=trace), None
        if event and "pooled" in arrays:
            event = replace(event, embedding=tables.read("pooled", int(row["event"]), int(row["event"]) + 1)[0])
        if "pixels" in arrays:
            pixels = SettledPackets(tuple(pixel_packets(tables, row)), bool(row["pixels_key"]))
        region_ids = slots[REGION_SLOTS].reshape(-1, 2)
        whole_ids = int(slots[KEYFRAME_SLOT]), int(row["overview"])
        yield Step(float(row["time_s"]), event, grid, slots[: len(grid)], region_ids, *whole_ids, pixels)
