"""From frames to the few small images that the backbone must see. This half of encoding needs no torch."""

from __future__ import annotations

import math
from dataclasses import fields

import cv2
import numpy as np

from pegasus.boundaries.protocol import BoundaryDetector, Event
from pegasus.boundaries.regions import MAX_BOXES, merge_boxes
from pegasus.geometry import Box
from pegasus.tokens.cache import BESIDE_LARGE_CHANGE, ELSEWHERE, IN_EVENT, ImageCache
from pegasus.tokens.grid import Grid
from pegasus.tokens.idle import IdleKeyframes
from pegasus.tokens.overviews import Overviews
from pegasus.tokens.settings import TokenSettings
from pegasus.tokens.steps import NONE, RecordedEvent, Shot, Step, box_array
from pegasus.video.picture import Frame, Picture
from pegasus.video.settled import SettledWriter

LARGE_CHANGE_CELLS, LARGE_CHANGE_LEVELS = 5, 40


class Scanner:
    """Scans one recording. Each method returns the shots that have become final, in order."""

    def __init__(
        self, detector: BoundaryDetector, settings: TokenSettings, *, pixels: bool = False, overviews: bool = False
    ) -> None:
        self._detector, self._settings = detector, settings
        self._cache = ImageCache(settings.reuse)
        self._overviews = Overviews(self._cache) if overviews else None
        self._pixels = SettledWriter() if pixels else None
        self._cells: list[tuple[int, np.ndarray]] = []  # each cell's number, and the pixels embedded under it
        self._latest: Frame | None = None

    def push(self, frame: Frame) -> list[Shot]:
        shots = []
        if self._latest is None:
            self._grid = Grid.fit(frame.picture.box, self._settings)
            self._idle = IdleKeyframes(frame, self._settings.keyframe_every_s)
            self._update_cells(frame.picture, box_array(None))
            shots.append(self._keyframe(frame))
        elif frame.picture.box != self._grid.frame:
            raise ValueError(f"frame size changed from {self._grid.frame[2:]} to {frame.picture.box[2:]}")
        self._idle.show(frame)
        self._latest = frame
        shots += self._events(self._detector.push(frame.picture, frame.time_s))
        return shots + [self._keyframe(idle) for idle in self._idle.confirmed()]

    def flush(self, end_s: float = 0.0) -> list[Shot]:
        """`end_s` is when the last frame leaves the screen."""
        if self._latest is None:
            return []
        self._idle.show(Frame(max(end_s, self._latest.time_s), self._latest.picture))
        shots = self._events(self._detector.flush())
        return shots + [self._keyframe(idle) for idle in self._idle.before(math.inf)]

    def _events(self, events: list[Event]) -> list[Shot]:
        shots = []
        for event in events:
            shots += [self._keyframe(idle) for idle in self._idle.before(event.start_s)]
            shots.append(self._event(event))
        return shots

    def _keyframe(self, frame: Frame) -> Shot:
        side_px = self._settings.keyframe_px
        number, _ = self._cache.number(frame.picture.rgb((side_px, side_px)), ELSEWHERE)
        return self._shot(frame.time_s, None, [frame.picture], np.full((MAX_BOXES, 2), NONE), number)

    def _event(self, event: Event) -> Shot:
        if event.before is None or event.after is None:
            raise ValueError(f"the detector gave the event at {event.start_s} s no before and after frames")
        pictures = [Picture.of(event.before.picture), Picture.of(event.after.picture)]
        values = {field.name: getattr(event, field.name) for field in fields(Event)}
        values |= {"boxes": self._usable(event.boxes), "before": None, "after": None}
        recorded = RecordedEvent(**values, before_s=event.before.time_s, after_s=event.after.time_s)
        boxes = box_array(recorded)
        self._update_cells(pictures[1], boxes)
        region_ids = np.full((MAX_BOXES, 2), NONE)
        for index, crop in enumerate(self._grid.crops(boxes[: len(recorded.boxes)])):
            side_px = int(self._grid.input_px(crop))
            before, after = (picture.crop(Box(*crop)).rgb((side_px, side_px)) for picture in pictures)
            # However slight the change, its two states must not be taken for one another.
            levels = min(IN_EVENT.peak_levels, cv2.norm(before, after, cv2.NORM_INF) // 3)
            tolerance = IN_EVENT._replace(peak_levels=levels)
            region_ids[index] = [self._cache.number(image, tolerance)[0] for image in (before, after)]
        self._idle.restart(recorded.after_s)
        return self._shot(event.start_s, recorded, pictures, region_ids)

    def _usable(self, boxes: tuple[Box, ...]) -> tuple[Box, ...]:
        """A user's detector may give plain tuples, too many, or some outside the frame."""
        inside = [Box(*box).scaled(1).clipped(self._grid.frame) for box in boxes]
        inside = [box for box in inside if box.area]
        return merge_boxes(inside) if len(inside) > MAX_BOXES else tuple(inside)

    def _update_cells(self, picture: Picture, boxes: np.ndarray) -> None:
        """Each cell is compared with the pixels last embedded for it, so that slow changes add up."""
        images, old = self._grid.images(picture), self._cells if self._settings.reuse else []
        peaks = [cv2.norm(pixels, image, cv2.NORM_INF) for (_, pixels), image in zip(old, images, strict=False)]
        large = sum(peak > LARGE_CHANGE_LEVELS for peak in peaks) >= LARGE_CHANGE_CELLS
        self._cells = []
        for index, touched in enumerate(self._grid.touched(boxes)):
            tolerance = IN_EVENT if touched else BESIDE_LARGE_CHANGE if large else ELSEWHERE
            kept = old and tolerance.allows(old[index][1], images[index])
            self._cells.append(old[index] if kept else self._cache.number(images[index], IN_EVENT))

    def _shot(
        self,
        time_s: float,
        event: RecordedEvent | None,
        pictures: list[Picture],
        region_ids: np.ndarray,
        keyframe_id: int = NONE,
    ) -> Shot:
        cell_ids = np.array([number for number, _ in self._cells])
        pixels = self._pixels.add(pictures) if self._pixels else None
        overview_id = self._overviews.number(pictures[-1], event.boxes if event else ()) if self._overviews else NONE
        step = Step(time_s, event, self._grid, cell_ids, region_ids, keyframe_id, overview_id, pixels)
        return Shot(step, self._cache.take_new())
