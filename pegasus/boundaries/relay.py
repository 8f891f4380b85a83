"""Let a fresh detector take over every few minutes, so that a long video can be read from several places at once.

What follows a takeover depends on nothing before its chapter. A reader that starts at that chapter therefore finds
exactly the events that one reading from the start finds, which makes the same takeovers.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from pegasus.boundaries.protocol import Event
from pegasus.video.picture import Frame

LEARNING_S = 6.0  # long enough to learn the screen's carets, clocks and animations
TRIAL_S = 40.0  # two detectors cost twice as much, so one that has not proved itself by now is dropped


class Run(Protocol):
    """A detector that has been given its first frame."""

    def push(self, frame: Frame) -> list[Event]: ...

    def flush(self) -> list[Event]: ...


@dataclass(frozen=True)
class _Leg:
    run: Run
    chapter: int
    start_s: float


def chapter_at(time_s: float, chapter_s: int) -> int:
    return int(time_s // chapter_s)


class Relay:
    """The fresh detector runs beside the one in charge, and takes over once both report the very same event."""

    def __init__(self, start: Callable[[Frame], Run], first: Frame, chapter_s: int) -> None:
        self._start, self._chapter_s = start, chapter_s
        self._reached = chapter_at(first.time_s, chapter_s)
        self._in_charge = _Leg(start(first), self._reached, first.time_s)
        self._fresh: _Leg | None = None

    @property
    def chapter(self) -> int:
        """The one in which the detector in charge began."""
        return self._in_charge.chapter

    def push(self, frame: Frame) -> list[Event]:
        events, fresh = self._in_charge.run.push(frame), self._fresh
        if (chapter := chapter_at(frame.time_s, self._chapter_s)) > self._reached:
            self._reached, self._fresh = chapter, _Leg(self._start(frame), chapter, frame.time_s)
        elif fresh and frame.time_s > fresh.start_s + TRIAL_S:
            self._fresh = None
        elif fresh and _agree(events, fresh.run.push(frame)) and events[0].start_s >= fresh.start_s + LEARNING_S:
            self._in_charge, self._fresh = fresh, None
        return events

    def flush(self) -> list[Event]:
        return self._in_charge.run.flush()


def _agree(ours: list[Event], theirs: list[Event]) -> bool:
    """On one event's times, boxes, pointer and last frame. Scores differ by the codec's noise."""
    if len(ours) != 1 or len(theirs) != 1:
        return False
    return ours[0].after is theirs[0].after and ours[0] == replace(theirs[0], score=ours[0].score)
