"""From frames to the small images that show each step. What is cut for a step depends on no earlier one."""

import math
from dataclasses import dataclass, field, fields

import numpy as np

from pegasus.boundaries.protocol import BoundaryDetector, Event
from pegasus.boundaries.regions import MAX_BOXES, merge_boxes
from pegasus.geometry import Box
from pegasus.tokens.grid import Grid
from pegasus.tokens.idle import IdleKeyframes
from pegasus.tokens.overviews import OVERVIEW_PX
from pegasus.tokens.settings import TokenSettings
from pegasus.tokens.steps import RecordedEvent, box_array
from pegasus.video.picture import Frame, Picture
from pegasus.video.settled import SettledPackets, SettledWriter


@dataclass(frozen=True)
class Cuttings:
    """A step's images, each (side, side, 3) uint8 RGB."""

    time_s: float
    grid: Grid
    overview: np.ndarray | None = field(repr=False)
    pixels: SettledPackets | None = field(repr=False)
    event: RecordedEvent | None = None
    cells: np.ndarray | None = field(default=None, repr=False)  # an idle keyframe leaves them as they were
    regions: list[list[np.ndarray]] = field(default_factory=list, repr=False)  # each before and after
    keyframe: np.ndarray | None = field(default=None, repr=False)


class Cutter:
    """Cuts one recording. Each method returns the steps that have become final, in order."""

    def __init__(
        self, detector: BoundaryDetector, settings: TokenSettings, *, pixels: bool = False, overviews: bool = False
    ) -> None:
        self._detector, self._settings, self._overviews = detector, settings, overviews
        self._pixels = SettledWriter() if pixels else None
        self._latest: Frame | None = None

    def push(self, frame: Frame) -> list[Cuttings]:
        steps = []
        if self._latest is None:
            self._grid = Grid.fit(frame.picture.box, self._settings)
            self._idle = IdleKeyframes(frame, self._settings.keyframe_every_s)
            steps.append(self._keyframe(frame, self._grid.images(frame.picture)))
        elif frame.picture.box != self._grid.frame:
            raise ValueError(f"frame size changed from {self._grid.frame[2:]} to {frame.picture.box[2:]}")
        self._idle.show(frame)
        self._latest = frame
        steps += self._events(self._detector.push(frame.picture, frame.time_s))
        return steps + [self._keyframe(idle) for idle in self._idle.confirmed()]

    def flush(self, end_s: float = 0.0) -> list[Cuttings]:
        """`end_s` is when the last frame leaves the screen."""
        if self._latest is None:
            return []
        self._idle.show(Frame(max(end_s, self._latest.time_s), self._latest.picture))
        steps = self._events(self._detector.flush())
        return steps + [self._keyframe(idle) for idle in self._idle.before(math.inf)]

    def _events(self, events: list[Event]) -> list[Cuttings]:
        steps = []
        for event in events:
            steps += [self._keyframe(idle) for idle in self._idle.before(event.start_s)]
            steps.append(self._event(event))
        return steps

    def _keyframe(self, frame: Frame, cells: np.ndarray | None = None) -> Cuttings:
        keyframe = frame.picture.rgb((self._settings.keyframe_px,) * 2)
        return Cuttings(frame.time_s, self._grid, *self._whole([frame.picture]), cells=cells, keyframe=keyframe)

    def _event(self, event: Event) -> Cuttings:
        if event.before is None or event.after is None:
            raise ValueError(f"the detector gave the event at {event.start_s} s no before and after frames")
        pictures = [Picture.of(event.before.picture), Picture.of(event.after.picture)]
        values = {field.name: getattr(event, field.name) for field in fields(Event)}
        values |= {"boxes": self._usable(event.boxes), "before": None, "after": None}
        recorded = RecordedEvent(**values, before_s=event.before.time_s, after_s=event.after.time_s)
        crops = self._grid.crops(box_array(recorded)[: len(recorded.boxes)])
        regions = [
            [picture.crop(Box(*crop)).rgb((side_px, side_px)) for picture in pictures]
            for crop, side_px in zip(crops, self._grid.input_px(crops).tolist(), strict=True)
        ]
        self._idle.restart(recorded.after_s)
        cells = self._grid.images(pictures[1])
        return Cuttings(event.start_s, self._grid, *self._whole(pictures), recorded, cells, regions)

    def _usable(self, boxes: tuple[Box, ...]) -> tuple[Box, ...]:
        """A user's detector may give plain tuples, too many, or some outside the frame."""
        inside = [Box(*box).scaled(1).clipped(self._grid.frame) for box in boxes]
        inside = [box for box in inside if box.area]
        return merge_boxes(inside) if len(inside) > MAX_BOXES else tuple(inside)

    def _whole(self, pictures: list[Picture]) -> tuple[np.ndarray | None, SettledPackets | None]:
        overview = pictures[-1].rgb((OVERVIEW_PX, OVERVIEW_PX)) if self._overviews else None
        return overview, self._pixels.add(pictures) if self._pixels else None
