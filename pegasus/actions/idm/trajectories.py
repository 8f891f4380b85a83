"""Predicted actions as agent trainers use them: a screenshot, then a line of PyAutoGUI."""

import bisect
import math
from collections.abc import Iterator
from dataclasses import dataclass

from pegasus.actions.idm.clues import PointerPath
from pegasus.actions.keys import UNKNOWN
from pegasus.actions.log import Action
from pegasus.recording import Recording
from pegasus.tokens.steps import RecordedEvent

CALLS = {"click": "click", "double_click": "doubleClick", "right_click": "rightClick", "middle_click": "middleClick"}
WHOLE_SHARE = 0.95
SLACK_S = 0.3  # in a predicted time


@dataclass(frozen=True)
class Turn:
    screenshot_s: float
    action: Action
    code: str


def trajectories(actions: list[Action], recording: Recording, min_confidence: float) -> Iterator[list[Turn]]:
    """Runs of consecutive actions. An editor's cut ends one, as does an action that is doubtful or incomplete."""
    events, path = recording.events, PointerPath.of(recording.trace)
    starts_s, settled_s = [event.start_s for event in events], [0.0, *(event.after_s for event in events)]
    edits_s = _cuts_s(actions, recording)
    turns: list[Turn] = []
    taken, shot = -1, 0  # the last action's event, and the count of edits before it
    for action in actions:
        index = max(bisect.bisect(starts_s, action.time_s + SLACK_S) - 1, taken, 0)
        if index > max(taken, 0) and abs(starts_s[index - 1] - action.time_s) < abs(starts_s[index] - action.time_s):
            index -= 1
        code = pyautogui_code(action) if (action.confidence or 0) >= min_confidence else None
        edits = bisect.bisect(edits_s, starts_s[index])
        if turns and (code is None or edits != shot):
            yield turns
            turns = []
        if index == taken:
            screenshot_s = max(action.time_s - SLACK_S / 2, starts_s[index])
        elif action.x is None:
            screenshot_s = events[index].before_s
        else:
            # The screen as it settled before the pointer set off, so that neither pointer nor highlight gives it away.
            set_off_s = path.set_off_s(starts_s[index]) if events[index].pointer else settled_s[index]
            earliest = max(taken + 1, bisect.bisect(starts_s, edits_s[edits - 1]) if edits else 0)
            screenshot_s = settled_s[min(max(bisect.bisect(settled_s, set_off_s) - 1, earliest), index)]
        if code:
            turns.append(Turn(screenshot_s, action, code))
        taken, shot = index, edits
    if turns:
        yield turns


def _cuts_s(actions: list[Action], recording: Recording) -> list[float]:
    """A cut within one application has no flag. It shows as the whole frame changing with no action behind it."""
    times_s, whole_px = [action.time_s for action in actions], WHOLE_SHARE * math.prod(recording.size)

    def is_cut(event: RecordedEvent) -> bool:
        idle = bisect.bisect(times_s, event.start_s - 2 * SLACK_S) == bisect.bisect(times_s, event.end_s)
        replaced = idle and "zoom" not in event.flags and sum(box.area for box in event.boxes) > whole_px
        return replaced or bool({"cut", "footage"} & set(event.flags))

    return [event.start_s for event in recording.events if is_cut(event)]


def pyautogui_code(action: Action) -> str | None:
    """None if the action lacks its text or key. `repr` keeps text from ever being read as code."""
    held = ["win" if name == "meta" else name for name in action.modifiers]
    if action.type == "type":
        return f"pyautogui.write({action.text!r})" if action.text else None
    if action.type == "key":
        keys = ", ".join(map(repr, [*held, "win" if action.key == "meta" else action.key]))
        return None if action.key == UNKNOWN else f"pyautogui.{'hotkey' if held else 'press'}({keys})"
    place = f"x={action.x:.0f}, y={action.y:.0f}"
    calls = [f"{CALLS.get(action.type, 'moveTo')}({place})"]
    if action.type == "drag":
        calls.append(f"dragTo(x={action.x_end:.0f}, y={action.y_end:.0f}, button={action.button!r})")
    elif action.type == "scroll":
        calls = [
            f"{name}({notches:.0f}, {place})"
            for name, notches in (("scroll", -action.dy), ("hscroll", action.dx))
            if notches
        ]
    calls = [*(f"keyDown({name!r})" for name in held), *calls, *(f"keyUp({name!r})" for name in reversed(held))]
    return "; ".join(f"pyautogui.{call}" for call in calls)
