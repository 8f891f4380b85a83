"""Actions, and logs of them, whichever recorder they came from."""

from dataclasses import dataclass
from typing import Literal, get_args

import msgspec
import numpy as np

ActionType = Literal["click", "double_click", "right_click", "middle_click", "drag", "scroll", "type", "key", "hover"]
ACTION_TYPES: tuple[ActionType, ...] = get_args(ActionType)
CLICKS = ("click", "double_click", "right_click", "middle_click")


class Action(msgspec.Struct, frozen=True, omit_defaults=True):
    """In a log, times and places are the recorder's. In a dataset they are video seconds and fractions of the frame."""

    type: ActionType
    time_s: float
    end_s: float
    x: float | None = None
    y: float | None = None
    x_end: float | None = None
    y_end: float | None = None
    dx: float = 0.0  # wheel notches; positive scrolls right
    dy: float = 0.0  # positive scrolls down
    key: str | None = None
    modifiers: tuple[str, ...] = ()
    text: str | None = None
    button: str = "left"  # of a drag
    count: int = 1  # 3 for a triple click, which is a double click in type
    masked: bool = False  # its text was not seen on screen, and is withheld
    outside: bool = False  # it points outside the picture
    visible: bool | None = None  # whether it changed the screen, if its log says
    confidence: float | None = None  # set if, and only if, it was predicted


@dataclass(frozen=True)
class ActionLog:
    """Times count from the recorder's idea of the video's start, with pauses taken out."""

    recorder: str
    actions: list[Action]
    span_s: tuple[float, float]  # of all its rows, pointer moves included
    origin_s: float = 0.0  # the reading of the log's own clock that times count from
    start_known: bool = True  # if not, times count from the first row
    screen: tuple[float, float] | None = None  # the size of the frame in the log's coordinates, if declared
    in_pixels: bool = True  # with no declared size, whether its coordinates are presumed to be the video's pixels
    task: str | None = None
    group: str | None = None
    frame_times_s: np.ndarray | None = None  # (frames, 2): when each was really captured, and its time in the video
