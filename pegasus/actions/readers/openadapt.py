"""OpenAdapt's `recording.db`."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from pegasus.actions.gestures import Gestures
from pegasus.actions.keys import key_name
from pegasus.actions.log import ActionLog
from pegasus.actions.readers.text import BAD_VALUE, Number, check_size
from pegasus.errors import LogError

FRAME_PIXEL_SPACES = ("window_pixels", "virtual_desktop_pixels")


class _Recording(msgspec.Struct):
    timestamp: Number
    video_start_time: Number | None = None
    pixel_ratio: Number | None = None
    task_description: str | None = None
    config: str | None = None


class _Event(msgspec.Struct):
    name: str
    timestamp: Number
    mouse_x: Number | None = None
    mouse_y: Number | None = None
    mouse_dx: Number | None = None
    mouse_dy: Number | None = None
    mouse_button_name: str | None = None
    mouse_pressed: int | None = None
    key_name: str | None = None
    key_char: str | None = None
    disabled: int | None = None


def read_openadapt(path: Path, local: Path, frame_size: tuple[int, int]) -> ActionLog:
    """`local` is the file itself, or a copy if it is remote."""
    check_size(local)
    try:
        with closing(sqlite3.connect(f"{local.absolute().as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            recordings = msgspec.convert(_table(database, "recording"), list[_Recording])
            events = msgspec.convert(_table(database, "action_event"), list[_Event])
        if len(recordings) != 1 or not events:
            raise LogError(f"{path}: it must hold one recording with actions, not {len(recordings)} with {len(events)}")
        config = msgspec.json.decode(recordings[0].config or "null", type=dict[str, Any] | None) or {}
    except (sqlite3.Error, *BAD_VALUE) as error:
        raise LogError(f"{path}: not an OpenAdapt recording: {error}") from None
    recording, gestures = recordings[0], Gestures()
    origin_s = recording.video_start_time or recording.timestamp
    events.sort(key=lambda event: event.timestamp)
    for event in events:
        if not event.disabled:
            _feed(gestures, event.timestamp - origin_s, event)
    captures = [config.get(name) for name in ("capture_window", "capture_desktop")]
    in_pixels = any(isinstance(each, dict) and each.get("coordinate_space") in FRAME_PIXEL_SPACES for each in captures)
    ratio = 1.0 if in_pixels else recording.pixel_ratio or 1.0
    span_s = events[0].timestamp - origin_s, events[-1].timestamp - origin_s
    screen = frame_size[0] / ratio, frame_size[1] / ratio
    return ActionLog("openadapt", gestures.finish(), span_s, origin_s, screen=screen, task=recording.task_description)


def _table(database: sqlite3.Connection, name: str) -> list[dict[str, Any]]:
    """Older files lack some columns. A view could compute without end, so only a table will do."""
    if not database.execute("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?", [name]).fetchone():
        raise sqlite3.DatabaseError(f"no table {name}")
    return [dict(row) for row in database.execute(f"SELECT * FROM {name}")]


def _feed(gestures: Gestures, time_s: float, event: _Event) -> None:
    if event.name == "click":
        gestures.button(
            time_s, event.mouse_button_name or "left", bool(event.mouse_pressed), event.mouse_x, event.mouse_y
        )
    elif event.name == "scroll":
        gestures.scroll(time_s, -(event.mouse_dx or 0), -(event.mouse_dy or 0), event.mouse_x, event.mouse_y)
    elif event.name in ("press", "release"):
        gestures.key(time_s, key_name(event.key_name or event.key_char), event.name == "press")
