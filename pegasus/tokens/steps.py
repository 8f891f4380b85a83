"""The plain data that the token stage hands on. A step is the first frame, an event, or an idle keyframe."""

from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from pegasus.boundaries.protocol import Event
from pegasus.boundaries.regions import MAX_BOXES
from pegasus.tokens.grid import Grid
from pegasus.video.settled import SettledPackets

TOKEN_WIDTH = 256
DELTA_WIDTH = 128
SUMMARIES = 2
NONE = -1  # in place of an embedding's number, a row or an event's index

Kind = Literal["keyframe", "grid", "delta", "summary", "separator"]
KINDS: tuple[Kind, ...] = get_args(Kind)


@dataclass(frozen=True)
class RecordedEvent(Event):
    """An event that has the times of its settled frames in place of their pixels."""

    before_s: float = 0.0
    after_s: float = 0.0


@dataclass(frozen=True)
class Step:
    """What is on screen after a step, as numbers of embeddings. They count from zero within a recording."""

    time_s: float  # an event's start
    event: RecordedEvent | None
    grid: Grid
    cell_ids: np.ndarray  # (cells,)
    region_ids: np.ndarray  # (MAX_BOXES, 2): before and after
    keyframe_id: int = NONE
    overview_id: int = NONE  # of the whole frame, for search
    pixels: SettledPackets | None = field(default=None, repr=False)

    @property
    def boxes(self) -> np.ndarray:
        return box_array(self.event)


@dataclass(frozen=True)
class Shot:
    """A step and the images that it is the first to use, in the order of their numbers."""

    step: Step
    images: list[np.ndarray] = field(repr=False)  # each (side, side, 3) uint8 RGB


@dataclass(frozen=True)
class Tokens:
    """A step's tokens, in float16. The arrays that do not apply to it are empty."""

    cells: np.ndarray  # (cells, 256): the whole grid
    keyframe: np.ndarray  # (0 or 1, 256)
    deltas: np.ndarray  # (boxes, 128)
    summaries: np.ndarray  # (0 or 2, 256)


@dataclass(frozen=True)
class EncodedStep:
    step: Step
    embeddings: np.ndarray = field(repr=False)  # (new images, backbone width) float16
    tokens: Tokens | None = field(repr=False)  # None when encoding without heads

    @property
    def event(self) -> RecordedEvent | None:
        return self.step.event


def box_array(event: Event | None) -> np.ndarray:
    """(MAX_BOXES, 4), with zeros for the unused."""
    boxes = np.zeros((MAX_BOXES, 4), np.int32)
    if event and event.boxes:
        boxes[: len(event.boxes)] = event.boxes
    return boxes
