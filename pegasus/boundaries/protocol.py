"""What every boundary detector takes and gives."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol, runtime_checkable

import numpy as np

from pegasus.boundaries.regions import merge_boxes
from pegasus.geometry import Box
from pegasus.video.picture import Frame, Picture

Flag = Literal["cut", "zoom", "footage"]
FLAGS: tuple[Flag, ...] = ("cut", "zoom", "footage")


@dataclass(frozen=True)
class Event:
    """One change of the screen. Times are seconds from the first frame; places are displayed pixels.

    `before` and `after` are the settled frames around it. A detector must give them; a store keeps their times.
    """

    start_s: float
    end_s: float
    boxes: tuple[Box, ...]
    before: Frame | None = field(default=None, repr=False, compare=False)
    after: Frame | None = field(default=None, repr=False, compare=False)
    pointer: tuple[int, int] | None = None  # where it was when the event began; None if unknown
    flags: tuple[Flag, ...] = ()  # signs that an editor or a camera made this change, not a user
    continuing: bool = False  # the change goes on in the next event
    score: float = 0.0  # the strength of its strongest frame, on the detector's own scale
    # The `Moment`s since the event before, if the detector keeps them.
    trace: np.ndarray | None = field(default=None, repr=False, compare=False)
    # In the natural domain, the backbone's embeddings since the event before, pooled towards this one.
    embedding: np.ndarray | None = field(default=None, repr=False, compare=False)


@runtime_checkable
class BoundaryDetector(Protocol):
    """Fed one video's frames in time order. It holds bounded state and looks ahead by a bounded time."""

    def push(self, frame: Picture, time_s: float) -> list[Event]:
        """Take the next frame and return the events that have finished, in order."""

    def flush(self) -> list[Event]:
        """Return the remaining events, after the last frame."""


def check_follows(frame: Frame, previous: Frame) -> None:
    if frame.picture.box != previous.picture.box:
        raise ValueError(f"frame size changed from {previous.picture.box[2:]} to {frame.picture.box[2:]}")
    if not frame.time_s >= previous.time_s:
        raise ValueError(f"time ran backwards, from {previous.time_s} s to {frame.time_s} s")


def run_detector(detector: BoundaryDetector, frames: Iterable[Frame]) -> Iterator[Event]:
    for frame in frames:
        yield from detector.push(frame.picture, frame.time_s)
    yield from detector.flush()


def join_pieces(events: Iterable[Event]) -> Iterator[Event]:
    """Join the pieces of each continuous change into one event."""
    joined: Event | None = None
    for event in events:
        if joined:
            event = replace(
                event,
                start_s=joined.start_s,
                boxes=merge_boxes([*joined.boxes, *event.boxes]),
                before=joined.before,
                pointer=joined.pointer,
                flags=tuple(flag for flag in FLAGS if flag in joined.flags + event.flags),
                score=max(joined.score, event.score),
            )
        joined = event if event.continuing else None
        if not joined:
            yield event
    if joined:
        yield replace(joined, continuing=False)
