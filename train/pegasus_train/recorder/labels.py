"""Action-log rows, with what each action changed measured on lossless frames."""

from dataclasses import asdict, dataclass, field
from typing import Any

import cv2
import numpy as np

from pegasus_train.recorder.gestures import Gesture, Point
from pegasus_train.recorder.screen import Box, Pixels

type Row = dict[str, Any]

MIN_STEP = 3  # of 255 in any channel: redrawing alone can move an edge pixel by less
MIN_CHANGED_PX = 4
BURST_GAP_S = 0.5
CARET_HEIGHT_PX = range(8, 49)


@dataclass
class Burst:
    t0: float
    t1: float
    box: Box
    peak_px: int


@dataclass
class _Action:
    gesture: Gesture
    start_s: float
    end_s: float
    origin: Point
    before: Pixels
    bursts: list[Burst] = field(default_factory=list)


class Labeller:
    """Gives each change of the screen to the action that began most recently."""

    def __init__(self, first_frame: Pixels, caret_width_px: int) -> None:
        self.last_change_s = 0.0
        self._caret_width_px = caret_width_px
        self._frame = first_frame
        # The last frame that counted as a change, so that a fade of tiny steps adds up.
        self._reference = first_frame
        self._action: _Action | None = None
        self._rows: list[Row] = []

    def begin(self, gesture: Gesture, start_s: float, end_s: float, origin: Point) -> None:
        self._close()
        self._reference = self._frame
        self._action = _Action(gesture, start_s, end_s, origin, self._frame)

    def observe(self, frame: Pixels, time_s: float) -> None:
        if frame is self._frame:
            return
        self._frame = frame
        box, count = measure_change(self._reference, frame, self._caret_width_px)
        if box is None:
            return
        self._reference, self.last_change_s = frame, time_s
        if self._action is not None:
            _extend(self._action.bursts, Burst(round(time_s, 3), round(time_s, 3), box, count))

    def finish(self) -> list[Row]:
        self._close()
        return self._rows

    def _close(self) -> None:
        action, self._action = self._action, None
        if action is None:
            return
        bursts = action.bursts
        box, count = measure_change(action.before, self._frame, self._caret_width_px) if bursts else (None, 0)
        row: Row = {"t": round(action.start_s, 3), "t_end": round(action.end_s, 3)}
        row |= {name: value for name, value in asdict(action.gesture).items() if value is not None}
        if action.gesture.type == "move":
            row["x_from"], row["y_from"] = action.origin
        row |= {
            "visible": bool(bursts),
            "box": box,
            "changed_px": count,
            "t_first_change": bursts[0].t0 if bursts else None,
            "t_last_change": bursts[-1].t1 if bursts else None,
            "bursts": [asdict(burst) for burst in bursts],
        }
        self._rows.append(row)


def measure_change(before: Pixels, after: Pixels, caret_width_px: int = 0) -> tuple[Box | None, int]:
    """The box around the pixels that differ, and their number, leaving out anything shaped like a caret."""
    same = cv2.inRange(cv2.absdiff(before, after), np.zeros(3), np.full(3, MIN_STEP - 1.0))
    mask = cv2.bitwise_not(same)
    x, y, width, height = cv2.boundingRect(mask)
    if caret_width_px and width:
        _erase_carets(mask[y : y + height, x : x + width], caret_width_px)
        x, y, width, height = cv2.boundingRect(mask)
    count = cv2.countNonZero(mask)
    return ((x, y, x + width, y + height), count) if count >= MIN_CHANGED_PX else (None, 0)


def _erase_carets(mask: np.ndarray, caret_width_px: int) -> None:
    _, _, stats, _ = cv2.connectedComponentsWithStats(mask)
    for x, y, width, height, area in stats[1:].tolist():
        if width <= caret_width_px and height in CARET_HEIGHT_PX and area >= 0.85 * width * height:
            mask[y : y + height, x : x + width] = 0


def _extend(bursts: list[Burst], change: Burst) -> None:
    if not bursts or change.t0 - bursts[-1].t1 > BURST_GAP_S:
        bursts.append(change)
        return
    last, (x0, y0, x1, y1) = bursts[-1], change.box
    last.t1, last.peak_px = change.t1, max(last.peak_px, change.peak_px)
    last.box = (min(last.box[0], x0), min(last.box[1], y0), max(last.box[2], x1), max(last.box[3], y1))
