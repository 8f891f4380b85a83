"""What a VLM is shown of an event: a crop if the change is small, and otherwise the whole frame."""

from collections.abc import Sequence
from typing import NamedTuple

from pegasus.geometry import Box, hull
from pegasus.tokens.steps import RecordedEvent

MARGIN_PX = 32  # a change means more with its label beside it
CARRY_ON_S = 2.0
CROP_SHARE = 0.5  # of the frame; a larger crop saves little and loses the context


class View(NamedTuple):
    time_s: float
    box: Box


def view_after(previous: View, time_s: float, boxes: Sequence[Box], frame: Box) -> View:
    """A change that carries on from the last one, as typing does after a pause, is shown with all of it."""
    box = hull(boxes or [frame]).padded(MARGIN_PX).scaled(0.5).scaled(2).clipped(frame)
    if time_s - previous.time_s <= CARRY_ON_S and previous.box != frame and previous.box.touches(box):
        box = hull([previous.box, box])
    return View(time_s, box if box.area < CROP_SHARE * frame.area else frame)


def views_of(events: Sequence[RecordedEvent], frame: Box) -> list[View]:
    """The first frame, then each event."""
    views = [View(0.0, frame)]
    for event in events:
        views.append(view_after(views[-1], event.after_s, event.boxes, frame))
    return views
