"""VideoCUA's `action_log.json`: whole gestures, already in video seconds and pixels."""

from pathlib import Path

import msgspec

from pegasus.actions.gestures import CLICK_BY_BUTTON, Gestures
from pegasus.actions.keys import key_name, split_combination
from pegasus.actions.log import Action, ActionLog
from pegasus.actions.readers.text import Number, read_json
from pegasus.errors import LogError

ENDINGS = ("AFTER_LAST_ACTION", "TERMINATE", "TERMINATE_SUCCESS")


class _Parameters(msgspec.Struct):
    x: Number | None = None
    y: Number | None = None
    clicks: int = msgspec.field(name="numClicks", default=1)
    scroll_y: Number | None = msgspec.field(name="scrollY", default=None)
    scroll: Number = 0.0
    text: str | None = None
    button: str | None = None
    key: str | None = None
    keys: list[str] | str | None = None


class _Entry(msgspec.Struct):
    action_type: str
    timestamp: Number
    action_params: _Parameters | None = None


class _File(msgspec.Struct):
    action_log: list[_Entry]
    task_instruction: str | None = None


def read_videocua(path: Path) -> ActionLog:
    file, gestures = read_json(path, _File), Gestures()
    entries = sorted(enumerate(file.action_log, 1), key=lambda numbered: numbered[1].timestamp)
    if not entries:
        raise LogError(f"{path}: the log has no rows")
    kinds = [entry.action_type.upper() for _, entry in entries]
    for index, (number, entry) in enumerate(entries):
        given = entry.action_params or _Parameters()
        if kinds[index] == "DRAG_TO":
            # A drag may stand alone, or between its own MOUSE_DOWN and MOUSE_UP.
            if kinds[index - 1 : index] not in (["MOUSE_DOWN"], ["DRAG_TO"]) or not gestures.is_down("left"):
                gestures.button(entry.timestamp, "left", True)
            gestures.move(given.x, given.y)
            if kinds[index + 1 : index + 2] not in (["MOUSE_UP"], ["DRAG_TO"]):
                gestures.button(entry.timestamp, "left", False)
        elif kinds[index] not in ENDINGS and not _feed(gestures, kinds[index], entry.timestamp, given):
            raise LogError(f"{path}, action {number}: an unknown action_type, or one without its parameters")
    span_s = entries[0][1].timestamp, entries[-1][1].timestamp
    return ActionLog("videocua", gestures.finish(), span_s, task=file.task_instruction)


def _feed(gestures: Gestures, kind: str, time_s: float, given: _Parameters) -> bool:
    combination = "+".join(given.keys) if isinstance(given.keys, list) else given.keys or given.key or given.text
    if given.x is not None:
        gestures.move(given.x, given.y)
    if kind == "CLICK" and (click := CLICK_BY_BUTTON.get((given.text or "left").lower())):
        click = "double_click" if click == "click" and given.clicks > 1 else click
        count = 3 if given.clicks > 2 else 1
        gestures.add(Action(click, time_s, time_s, *gestures.point, modifiers=gestures.modifiers(time_s), count=count))
    elif kind in ("MOUSE_DOWN", "MOUSE_UP"):
        gestures.button(time_s, (given.button or "left").lower(), kind == "MOUSE_DOWN")
    elif kind == "SCROLL":
        gestures.scroll(time_s, 0, given.scroll if given.scroll_y is None else given.scroll_y)
    elif kind in ("TYPING", "TYPE", "TEXT") and given.text is not None:
        gestures.add(Action("type", time_s, time_s, text=given.text))
    elif kind in ("KEY_DOWN", "KEY_UP") and combination:
        gestures.key(time_s, key_name(combination), kind == "KEY_DOWN")
    elif kind in ("PRESS", "HOTKEY") and combination:
        modifiers, key = split_combination(combination)
        gestures.add(Action("key", time_s, time_s, key=key, modifiers=modifiers or gestures.modifiers(time_s)))
    else:
        return kind == "MOVE_TO"
    return True
