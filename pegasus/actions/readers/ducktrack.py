"""DuckTrack, and OpenCUA's AgentNetTool, which grew from it."""

from pathlib import Path
from typing import Literal

import msgspec

from pegasus.actions.gestures import Gestures
from pegasus.actions.keys import key_name
from pegasus.actions.log import ActionLog
from pegasus.actions.readers.text import Number, Size, read_json, read_json_lines
from pegasus.errors import LogError


class _Line(msgspec.Struct):
    time_stamp: Number
    action: Literal["move", "click", "scroll", "press", "release", "pause", "resume"]
    x: Number | None = None
    y: Number | None = None
    dx: Number = 0.0
    dy: Number = 0.0
    button: str = "left"
    pressed: bool = False
    name: str | None = None


class _Metadata(msgspec.Struct):
    """The host's name and hardware address are in the file too, and are never read."""

    screen_width: Size | None = None
    screen_height: Size | None = None
    video_start_timestamp: Number | None = None
    obs_record_state_timings: dict[str, list[Number]] = {}


class _Task(msgspec.Struct):
    task_name: str | None = None


def read_ducktrack(path: Path, metadata_file: Path | None, task_file: Path | None) -> ActionLog:
    """The metadata is written only on a clean stop. Without it, the start and the screen's size must be fitted."""
    lines = sorted(read_json_lines(path, _Line), key=lambda numbered: numbered[1].time_stamp)
    if not lines:
        raise LogError(f"{path}: the log has no rows")
    about = read_json(metadata_file, _Metadata) if metadata_file else _Metadata()
    started_s = next(iter(about.obs_record_state_timings.get("OBS_WEBSOCKET_OUTPUT_STARTED", [])), None)
    start_s = started_s if about.video_start_timestamp is None else about.video_start_timestamp
    origin_s = lines[0][1].time_stamp if start_s is None else start_s
    gestures, skipped_s, paused_at_s, time_s = Gestures(), 0.0, None, 0.0
    for number, line in lines:
        if line.action == "pause" and paused_at_s is None:
            paused_at_s = line.time_stamp
            gestures.interrupt()
        elif line.action == "resume" and paused_at_s is not None:
            skipped_s, paused_at_s = skipped_s + line.time_stamp - paused_at_s, None
        elif paused_at_s is None:
            if line.action in ("move", "click", "scroll") and (line.x is None or line.y is None):
                raise LogError(f"{path}, line {number}: a {line.action} needs x and y")
            time_s = line.time_stamp - origin_s - skipped_s
            _feed(gestures, time_s, line)
    return ActionLog(
        "ducktrack" if about.video_start_timestamp is None else "agentnet",
        gestures.finish(),
        (lines[0][1].time_stamp - origin_s, time_s),
        origin_s,
        start_known=start_s is not None,
        screen=(about.screen_width, about.screen_height) if about.screen_width and about.screen_height else None,
        in_pixels=False,
        task=read_json(task_file, _Task).task_name if task_file else None,
    )


def _feed(gestures: Gestures, time_s: float, line: _Line) -> None:
    if line.action == "click":
        gestures.button(time_s, line.button, line.pressed, line.x, line.y)
    elif line.action == "scroll":
        # These already say which way the page went. The metadata's `scroll_direction` only concerns playback.
        gestures.scroll(time_s, -line.dx, -line.dy, line.x, line.y)
    elif line.action in ("press", "release"):
        gestures.key(time_s, key_name(line.name), line.action == "press")
