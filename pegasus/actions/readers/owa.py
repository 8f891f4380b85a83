"""Open World Agents' mcap files."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from mcap.reader import make_reader

from pegasus.actions.gestures import Gestures
from pegasus.actions.keys import virtual_key_name
from pegasus.actions.log import ActionLog
from pegasus.actions.readers.text import check_size
from pegasus.errors import LogError

TOPICS = ("screen", "mouse", "keyboard", "window")
MAX_BORDER_PX = 24  # a window's rectangle has invisible borders left, right and below, which are not captured

type _Messages = list[tuple[int, dict[str, Any]]]


def read_owa(path: Path, frame_size: tuple[int, int]) -> ActionLog:
    check_size(path)
    try:
        topics: dict[str, _Messages] = defaultdict(list)
        with path.open("rb") as file:
            for _, channel, message in make_reader(file).iter_messages(TOPICS):
                topics[channel.topic].append((message.log_time, msgspec.json.decode(message.data)))
        if not topics["screen"]:
            raise LogError(f"{path}: the log has no screen messages")
        return _log(topics, frame_size)
    except LogError, OSError:
        raise
    except Exception as error:  # the mcap reader and its decompressors raise many kinds
        raise LogError(f"{path}: not a whole OWA log: {type(error).__name__}") from error


def _log(topics: dict[str, _Messages], frame_size: tuple[int, int]) -> ActionLog:
    # Before version 0.5, a frame's `pts` stood in the message itself.
    captured_ns = [screen.get("utc_ns") or log_ns for log_ns, screen in topics["screen"]]
    shown_ns = [
        screen["media_ref"]["pts_ns"] if "media_ref" in screen else screen["pts"] for _, screen in topics["screen"]
    ]
    origin_ns = captured_ns[0] - shown_ns[0]
    frame_times_s = np.column_stack([np.subtract(captured_ns, origin_ns), np.subtract(shown_ns, shown_ns[0])]) / 1e9
    width, height = topics["screen"][0][1].get("source_shape") or frame_size
    corners = _window_corners(topics["window"], width, height)
    inputs = sorted(topics["mouse"] + topics["keyboard"], key=lambda message: message[0])
    gestures = Gestures(unshifted=True)
    for log_ns, message in inputs:
        time_s, kind = (log_ns - origin_ns) / 1e9, message["event_type"]
        if kind in ("press", "release"):
            gestures.key(time_s, virtual_key_name(message["vk"]), kind == "press")
        elif kind in ("click", "scroll"):
            left, top = corners[np.abs(corners[:, 0] - log_ns).argmin(), 1:].tolist()
            x, y = message["x"] - left, message["y"] - top
            if kind == "click":
                gestures.button(time_s, message["button"], message["pressed"], x, y)
            else:
                gestures.scroll(time_s, message.get("dx") or 0, -(message.get("dy") or 0), x, y)
    times_s = [(log_ns - origin_ns) / 1e9 for messages in topics.values() for log_ns, _ in messages]
    span_s = min(times_s), max(times_s)
    return ActionLog(
        "owa", gestures.finish(), span_s, origin_ns / 1e9, screen=(width, height), frame_times_s=frame_times_s
    )


def _window_corners(windows: _Messages, width: int, height: int) -> np.ndarray:
    """(N, 3): when, and where on the desktop, the captured picture was. The window that has its size is the one."""
    corners = []
    for log_ns, window in windows:
        left, top, right, bottom = window["rect"]
        spare_x, spare_y = right - left - width, bottom - top - height
        if -1 <= spare_x <= MAX_BORDER_PX and -1 <= spare_y <= MAX_BORDER_PX:
            corners.append((log_ns, left + (spare_x + 1) // 2, top + max(spare_y - (spare_x + 1) // 2, 0)))
    return np.array(corners or [(0, 0, 0)], np.int64)
