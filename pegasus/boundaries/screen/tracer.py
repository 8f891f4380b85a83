"""Reduce the screen detector's steps to moments. At ten a second, they look the same at any frame rate."""

import math

import cv2
import numpy as np

from pegasus.boundaries.screen.steps import Blob, Step
from pegasus.boundaries.trace import Moment, Trace

MOMENT_S = 0.095
NEAR_MISS = 1.5  # a change that scores within this of the threshold is shown on the timeline


class Tracer(Trace):
    def __init__(self, scale: int) -> None:
        super().__init__()
        self._scale = scale
        self._tip: tuple[int, int] | None = None

    def add(self, step: Step, blobs: list[Blob], keystroke: Blob | None) -> None:
        """`blobs` are those that count towards an event."""
        last = self.moments[-1] if self.moments else None
        # An event opens a moment of its own, so that its time and its pointer are those of its first frame.
        within = last is not None and step.time_s - last.time_s < MOMENT_S and not (blobs and math.isnan(last.x0))
        tip, offset = step.pointer.tip if step.pointer else None, math.log(self._scale)
        weak = [blob for blob in step.blobs if -NEAR_MISS < blob.score + offset - step.threshold < 0]
        if not blobs and (within or (tip == self._tip and not weak)):
            return
        main = keystroke or max(blobs or weak, key=lambda blob: blob.score, default=None)
        moment = Moment(step.time_s, main.score + offset if main else 0.0, step.threshold)
        if main and blobs:
            x0, y0, x1, y1 = main.box.scaled(self._scale)
            moment = moment._replace(x0=x0, y0=y0, x1=x1, y1=y1, fill=main.pixel_count / main.box.area, ink=_ink(main))
            moment = moment._replace(
                scroll_px=step.scroll_px * self._scale, keystrokes=keystroke is not None, dragged=step.dragging
            )
        if last and within:
            self.moments[-1] = _joined(last, moment)
            return
        self._tip = tip
        x, y = np.multiply(tip, self._scale) if tip else (math.nan, math.nan)
        self.moments.append(moment._replace(pointer_x=x, pointer_y=y))


def _joined(first: Moment, second: Moment) -> Moment:
    return max(first, second, key=lambda moment: (moment.keystrokes > 0, moment.score))._replace(
        time_s=first.time_s,
        pointer_x=first.pointer_x,
        pointer_y=first.pointer_y,
        scroll_px=first.scroll_px + second.scroll_px,
        keystrokes=first.keystrokes + second.keystrokes,
        dragged=max(first.dragged, second.dragged),
    )


def _ink(blob: Blob) -> float:
    """From row to row, so that a caret's stroke hardly counts."""
    if blob.before is None or blob.after is None or blob.box.height < 2:
        return math.nan
    old, new = (cv2.norm(luma[1:], luma[:-1], cv2.NORM_L1) + luma.size for luma in (blob.before, blob.after))
    return math.log(new / old)
