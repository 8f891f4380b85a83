"""How well events' boxes and pointer positions fit the actions that they answer."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pegasus.boundaries import Event
from pegasus.boundaries.regions import cover
from pegasus.geometry import Box
from pegasus.video import Picture, Video
from pegasus_train.evaluation.events_labels import Action, Labelled

CLICKS = ("click", "double_click", "right_click")
POINTER_TOLERANCE_PX = 20
# Logs hold no pixel masks, so they are measured on the video, by a fixed rule that is not the detector's.
CHANGED_LEVELS, CHANGED_MEAN_LEVELS = 48, 8
MIN_CHANGED_PIXELS = 20
SETTLE_S = 0.05


@dataclass(frozen=True)
class BoxFit:
    changed_px: int
    covered_px: int
    area_ratio: float  # of the event's boxes to a four-box cover of the changed pixels


def pointer_hits(found: Sequence[tuple[Action, Event]]) -> list[bool | None]:
    """For each click with a logged place, whether the event's pointer is near it; None where it is unknown."""
    return [
        event.pointer and math.dist(event.pointer, (action.x, action.y)) <= POINTER_TOLERANCE_PX
        for action, event in found
        if action.type in CLICKS and action.x is not None and action.y is not None
    ]


def box_fits(recording: Labelled, found: Sequence[tuple[Action, Event]]) -> Iterator[BoxFit]:
    """One result for each found action that has a logged box and a lasting change in it."""
    pending = [(action, event) for action, event in found if action.box]
    befores: dict[Action, Picture] = {}
    previous: Picture | None = None
    for frame in Video(recording.video) if pending else ():
        for action, event in list(pending):
            if frame.time_s < (action.t_first_change or action.t) - SETTLE_S:
                break
            before = befores.setdefault(action, previous or frame.picture)
            if frame.time_s >= action.settled_s + SETTLE_S:
                pending.remove((action, event))
                yield from _fit(befores.pop(action, before), frame.picture, action, event)
        previous = frame.picture


def _fit(before: Picture, after: Picture, action: Action, event: Event) -> Iterator[BoxFit]:
    assert action.box
    area = Box(*map(round, action.box)).clipped(after.box)
    if not area.area:
        return
    old, new = (picture.crop(area).y for picture in (before, after))
    moved, mean_moved = cv2.absdiff(old, new), cv2.absdiff(cv2.blur(old, (5, 5)), cv2.blur(new, (5, 5)))
    changed = (moved >= CHANGED_LEVELS) | (np.minimum(moved, mean_moved) >= CHANGED_MEAN_LEVELS)
    if np.count_nonzero(changed) < MIN_CHANGED_PIXELS:
        return
    boxed = np.zeros_like(changed)
    for box in event.boxes:
        boxed[box.within(area)] = True
    best_area = sum(box.area for box in cover(changed.view(np.uint8)))
    area_ratio = sum(box.area for box in event.boxes) / best_area
    yield BoxFit(int(np.count_nonzero(changed)), int(np.count_nonzero(changed & boxed)), area_ratio)
