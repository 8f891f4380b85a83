"""Recordings with action logs, and which detected events answer which actions."""

import codecs
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import msgspec

from pegasus.batch.jobs import VIDEO_NAME
from pegasus.boundaries import Event
from pegasus.errors import PegasusError, UsageError

LOG_SUFFIX = ".actions.jsonl"
SLACK_S = 0.25
HOVER_LEAD_S = 1.2  # the longest glide and rest before a click

Pixel = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]


class Action(msgspec.Struct, frozen=True):
    """One row of a log. Only `t` and `type` are needed; the rest sharpen the scores."""

    t: float
    type: str
    t_end: float | None = None
    visible: bool = True
    t_first_change: float | None = None
    t_last_change: float | None = None
    x: Pixel | None = None
    y: Pixel | None = None
    box: tuple[Pixel, Pixel, Pixel, Pixel] | None = None
    text: str | None = None
    note: str = ""

    @property
    def settled_s(self) -> float:
        return max(self.t, self.t_end or self.t, self.t_last_change or self.t)

    def spans(self, time_s: float) -> bool:
        return self.t - SLACK_S <= time_s <= self.settled_s + SLACK_S


@dataclass(frozen=True)
class Labelled:
    video: Path
    actions: list[Action]


def find_recordings(folder: Path) -> list[Labelled]:
    """Every NAME.actions.jsonl in a folder, read and paired with its video."""
    if not folder.is_dir():
        raise UsageError(f"{folder}: not a folder")
    recordings, videos = [], {file.stem: file for file in sorted(folder.iterdir()) if VIDEO_NAME.fullmatch(file.name)}
    for log in sorted(folder.glob(f"*{LOG_SUFFIX}")):
        if not (video := videos.get(log.name.removesuffix(LOG_SUFFIX))):
            raise PegasusError(f"{log}: no video of the same name")
        recordings.append(Labelled(video, read_actions(log)))
    if not recordings:
        raise UsageError(f"{folder}: no NAME{LOG_SUFFIX} files")
    return recordings


def read_actions(path: Path) -> list[Action]:
    try:
        lines = path.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines()
    except OSError as error:
        raise PegasusError(f"{path}: {error.strerror}") from error
    actions = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            action = msgspec.json.decode(line, type=Action)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise PegasusError(f"{path}, line {number}: not an action: {error}") from error
        if action.t_end is not None and action.t_end < action.t:
            raise PegasusError(f"{path}, line {number}: t_end ({action.t_end}) is before t ({action.t})")
        actions.append(action)
    return sorted(actions, key=lambda action: action.t)


@dataclass
class Matches:
    """Adding two gives the totals of both recordings."""

    found: list[tuple[Action, Event]] = field(default_factory=list)
    missed: list[Action] = field(default_factory=list)
    false: list[Event] = field(default_factory=list)

    def __add__(self, other: Matches) -> Matches:
        return Matches(self.found + other.found, self.missed + other.missed, self.false + other.false)

    @property
    def precision(self) -> float:
        return len(self.found) / max(len(self.found) + len(self.false), 1)

    @property
    def recall(self) -> float:
        return len(self.found) / max(len(self.found) + len(self.missed), 1)

    @property
    def f1(self) -> float:
        return 2 * len(self.found) / max(2 * len(self.found) + len(self.missed) + len(self.false), 1)

    @property
    def recall_by_type(self) -> dict[str, tuple[int, int]]:
        """For each type of action, how many were found and how many there were."""
        found = Counter(action.type for action, _ in self.found)
        totals = found + Counter(action.type for action in self.missed)
        return {kind: (found[kind], total) for kind, total in sorted(totals.items())}


def match_events(events: Sequence[Event], actions: Sequence[Action]) -> Matches:
    """Pair each visible action with one event that starts during it. Events for hover effects count neither way."""
    hovers = [action for action in actions if action.visible and action.type == "move"]
    free = [(event, any(hover.spans(event.start_s) for hover in hovers)) for event in events]
    matches = Matches()
    for action in (action for action in actions if action.visible and action.type != "move"):
        opens_s = action.t - SLACK_S
        candidates = [index for index, (event, _) in enumerate(free) if action.spans(event.start_s)] or [
            index
            for index, (event, hovered) in enumerate(free)
            if hovered and opens_s - HOVER_LEAD_S <= event.start_s < opens_s <= event.end_s
        ]
        if candidates:
            matches.found.append((action, free.pop(candidates[0])[0]))
        else:
            matches.missed.append(action)
    matches.false = [event for event, hovered in free if not hovered]
    return matches
