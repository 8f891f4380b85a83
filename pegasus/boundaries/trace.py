"""What a detector saw from moment to moment: the viewer's timeline, and the IDM's clues to how an event unfolded."""

from collections import deque
from math import nan
from typing import NamedTuple

import numpy as np

MAX_MOMENTS = 1200  # between two events; the oldest are let go


class Moment(NamedTuple):
    """At most a tenth of a second in which something happened. What is unknown, or does not apply, is NaN."""

    time_s: float
    score: float
    threshold: float
    pointer_x: float = nan
    pointer_y: float = nan
    # The keystroke, or else the strongest change that counts towards an event:
    x0: float = nan
    y0: float = nan
    x1: float = nan
    y1: float = nan
    fill: float = nan  # the share of that box that changed
    ink: float = nan  # the logarithm of how much its edges grew: positive for a letter that comes
    scroll_px: float = 0.0  # positive when the page moves up, as for scrolling down
    keystrokes: float = 0.0  # steps that moved on along a line, as typing does
    dragged: float = 0.0  # 1 if the pointer left something behind


TRACE_DTYPE = np.dtype([(name, "<f4") for name in Moment._fields])


class Trace:
    def __init__(self) -> None:
        self.moments: deque[Moment] = deque(maxlen=MAX_MOMENTS)

    def take(self) -> np.ndarray:
        """The moments since the last call, as a (moments,) array of `TRACE_DTYPE`."""
        moments = np.array(list(self.moments), TRACE_DTYPE)
        self.moments.clear()
        return moments
