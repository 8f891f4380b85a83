"""Move a log's actions onto the video's clock and frame, and give each event those that made it."""

from collections.abc import Sequence
from dataclasses import replace as replace_fields
from itertools import pairwise
from typing import Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from pegasus.actions.alignment import Alignment
from pegasus.actions.log import CLICKS, Action, ActionLog
from pegasus.tokens.steps import RecordedEvent

EARLY_S = 0.12  # how far before its action an event may seem to start, since no fit is exact
PROMPT_S = 0.3
LATEST_REACTION_S = 1.0
LATEST_FIRST_CHARACTER_S = 0.4
SPAN_MARGIN_S = (0.5, 1.5)  # a log says nothing of the time before its first row or after its last

Label = Literal["action", "continued", "none", "unlabelled", "late"]


class Entry(msgspec.Struct, omit_defaults=True):
    """An event with its actions, or with no event, one action that changed nothing."""

    event: int | None
    label: Label
    time_s: float
    actions: list[Action] = []


def on_frame_clock(log: ActionLog) -> ActionLog:
    """Where a log says when frames were captured, put each input as long before the next frame as it really was."""
    if log.frame_times_s is None:
        return log
    captured_s, shown_s = log.frame_times_s.T

    def shown(time_s: float) -> float:
        frame = min(int(np.searchsorted(captured_s, time_s)), len(shown_s) - 1)
        after_previous_s = (shown_s[frame - 1] + shown_s[frame]) / 2 if frame else -np.inf
        return float(
            max(shown_s[frame] - (captured_s[frame] - time_s), min(after_previous_s, shown_s[frame - 1] + 1e-3))
        )

    def ended(action: Action) -> float:
        brief = action.type in (*CLICKS, "key")  # a frame that stays for long must not stretch these
        return min(shown(action.end_s), shown(action.time_s) + action.end_s - action.time_s if brief else np.inf)

    actions = [replace(action, time_s=shown(action.time_s), end_s=ended(action)) for action in log.actions]
    return replace_fields(log, actions=actions, span_s=(shown(log.span_s[0]), shown(log.span_s[1])))


def on_video(action: Action, fit: Alignment) -> Action:
    places = {
        name: round(value / side, 5)
        for name, side in zip(("x", "y", "x_end", "y_end"), fit.screen * 2, strict=True)
        if (value := getattr(action, name)) is not None
    }
    times_s = {name: round(fit.video_s(getattr(action, name)), 4) for name in ("time_s", "end_s")}
    return replace(action, **places, **times_s, outside=not all(0 <= value <= 1 for value in places.values()))


def attach(actions: list[Action], events: Sequence[RecordedEvent], span_s: tuple[float, float] | None) -> list[Entry]:
    """Every event and every action once, in the order that replays them. With no `span_s` there is no log."""
    first_s, last_s = (span_s[0] - SPAN_MARGIN_S[0], span_s[1] + SPAN_MARGIN_S[1]) if span_s else (np.inf, -np.inf)
    entries = [
        Entry(index, "none" if first_s <= event.start_s <= last_s else "unlabelled", event.start_s)
        for index, event in enumerate(events)
    ]
    starts_s = np.array([event.start_s for event in events])
    ordered, written, taken = [], 0, -1
    for index, action in enumerate(actions):
        next_s = actions[index + 1].time_s if index + 1 < len(actions) else np.inf
        event = _event_of(action, next_s, events, starts_s, taken)
        if event is None:
            upto = max(int(np.searchsorted(starts_s, action.time_s)), taken + 1, written)
            ordered += [*entries[written:upto], Entry(None, "action", action.time_s, [action])]
            written = upto
            continue
        entry, taken = entries[event], event
        if event < written:  # it is under way, and an action that changed nothing has been put after it
            while ordered[-1] is not entry and ordered[-1].event is None:
                entry.actions += ordered.pop().actions
            entry.actions.sort(key=lambda each: each.time_s)
        if not entry.actions:
            # Typing shows at once. If its event starts late, the before-frame may hold its first characters.
            late = action.type == "type" and events[event].before_s > action.time_s + LATEST_FIRST_CHARACTER_S
            entry.label = "late" if late else "action"
        entry.actions.append(action)
        for later in entries[event + 1 : int(np.searchsorted(starts_s, action.end_s + PROMPT_S))]:
            later.label = "continued"
    for previous, entry in pairwise(entries):
        if events[previous.event or 0].continuing and entry.label == "none" and previous.label != "none":
            entry.label = "continued"
    return ordered + entries[written:]


def only_confident(entries: list[Entry], least: float) -> list[Entry]:
    """For predicted labels. An event with a doubtful action is left unlabelled, and so is one with none."""
    kept = [
        entry
        if entry.label != "none" and all(each.confidence is None or each.confidence >= least for each in entry.actions)
        else Entry(entry.event, "unlabelled", entry.time_s)
        for entry in entries
    ]
    return [entry for entry in kept if entry.event is not None or entry.actions]


def _event_of(
    action: Action, next_s: float, events: Sequence[RecordedEvent], starts_s: np.ndarray, taken: int
) -> int | None:
    """The event in which the action's result first shows. It is never before `taken`, the last action's."""
    # A frame or two of slack must not hand an action the event that the one before it began.
    first = max(int(np.searchsorted(starts_s, action.time_s - EARLY_S)), taken + 1)
    lag_s = starts_s[first] - action.time_s if first < len(events) else np.inf
    is_its_own = lag_s < action.end_s - action.time_s + LATEST_REACTION_S and action.time_s + lag_s < next_s - _lead_s(
        action, next_s
    )
    under_way = (
        first > 0 and events[first - 1].after_s >= action.time_s and starts_s[first - 1] <= action.time_s + EARLY_S
    )
    if under_way and not (is_its_own and lag_s < PROMPT_S and events[first - 1].end_s < action.time_s + EARLY_S):
        return first - 1
    return first if is_its_own else None


def _lead_s(action: Action, next_s: float) -> float:
    """An event this shortly before the next action is that one's, unless the two come in quick succession."""
    return EARLY_S if next_s - action.time_s > PROMPT_S + EARLY_S else -EARLY_S
