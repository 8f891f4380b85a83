"""Merge the changes that actions made into events, each with its settled frames and boxes."""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from pegasus.boundaries.pixels import changed_pixels
from pegasus.boundaries.protocol import Event
from pegasus.boundaries.regions import cover, merge_boxes
from pegasus.boundaries.screen.difference import working_picture
from pegasus.boundaries.screen.edits import edit_flags
from pegasus.boundaries.screen.runs import has_wrapped, is_fading, is_outcome, next_keystroke
from pegasus.boundaries.screen.steps import STRONG_LEVELS, Blob, Role, Sighting, Step
from pegasus.boundaries.screen.tracer import Tracer
from pegasus.boundaries.settings import DetectorSettings
from pegasus.geometry import Box, hull
from pegasus.video.picture import Frame

SETTLE_S = 0.1  # codecs sharpen, and fades finish, just after the last change that can be measured
FADE_LEAD_S = 0.4  # a fade is under way for about this long before it can be measured
FLASH_S = 0.05
BLINK_S = 0.45  # a caret holds still for at least this long after a keystroke


@dataclass
class _Burst:
    start_s: float
    before: Frame
    pointer: Sighting | None
    touched: np.ndarray  # (H, W) uint8: where its blobs were
    is_sequel: bool = False
    anchor: Sighting | None = None  # where the pointer last acted
    last: Step | None = None
    after: Frame | None = None
    peak_score: float = 0.0
    jumped: bool = False
    keystrokes: int = 0
    drag_s: float | None = None  # when the pointer set off on the movement that dragged something
    held_s: float = -math.inf  # when that movement was last seen
    scrolled: tuple[float, Box] | None = None
    recent: deque[Blob] = field(default_factory=lambda: deque(maxlen=24))
    boxes: list[Box] = field(default_factory=list)

    @property
    def end_s(self) -> float:
        return self.last.time_s if self.last else self.start_s

    @property
    def latest(self) -> list[Blob]:
        return [blob for blob in self.recent if self.end_s - blob.time_s < 0.15]


class Bursts:
    def __init__(self, first: Frame, screen: Box, scale: int, settings: DetectorSettings) -> None:
        self._screen, self._scale, self._settings = screen, scale, settings
        self._frames = deque([first], maxlen=8)  # the latest pictures since the last event's own
        self._pointer: Sighting | None = None
        self._open: _Burst | None = None
        self._tracer = Tracer(scale)

    def add(self, step: Step) -> list[Event]:
        """Take the next step, with its roles decided, and return the events that it ends."""
        blobs = [blob for blob in step.blobs if blob.role is Role.ACTION]
        if self._open and self._open.keystrokes and step.time_s - self._open.end_s < BLINK_S:
            # A space shows only as the caret moving on.
            carets = [blob for blob in step.blobs if blob.role is Role.CARET]
            blobs += [caret for caret in carets if next_keystroke(self._open.latest, [caret])]
        if (
            self._open
            and step.pointer
            and step.pointer.set_off_s == self._open.drag_s
            and _travel_px(self._pointer, step.pointer)
        ):
            self._open.held_s, self._open.anchor = step.time_s, step.pointer
        events = []
        if self._open and not self._carries_on(self._open, step, blobs):
            events += self.flush()
            blobs = [blob for blob in blobs if blob.role is Role.ACTION]
        keystroke = None
        if blobs:
            if self._open and self._open.after and step.time_s - self._open.start_s >= self._settings.piece_s:
                events += self._cut(self._open, step.time_s)
            self._open = self._open or self._begin(step, blobs)
            keystroke = next_keystroke(self._open.latest, blobs)
            self._open.keystrokes += keystroke is not None
            self._extend(self._open, step, blobs)
        self._tracer.add(step, blobs, keystroke)
        if step.frame:
            self._frames.append(step.frame)
            burst = self._open
            if burst and (not burst.after or burst.after.time_s < burst.end_s + SETTLE_S):
                burst.after = step.frame
        self._pointer = step.pointer
        return events

    def flush(self) -> list[Event]:
        burst, self._open = self._open, None
        if burst is None:
            return []
        assert burst.after
        while self._frames[0].time_s < burst.after.time_s:
            self._frames.popleft()
        event = self._event(burst)
        return [event] if event else []

    def _carries_on(self, burst: _Burst, step: Step, blobs: list[Blob]) -> bool:
        settings = self._settings
        since_s = step.time_s - max(burst.end_s, burst.held_s)
        pause_s = since_s - min(step.interval_s, 0.035)
        if not burst.after or burst.after.time_s < burst.end_s:
            return True  # no picture of its result has been held yet
        if self._is_next_click(burst, step, blobs):
            return False
        if pause_s <= settings.merge_s or since_s < 1.5 * step.interval_s:
            return True
        if pause_s > settings.run_s or not blobs:
            return pause_s <= settings.run_s
        assert burst.last
        if _travel_px(burst.last.pointer, step.pointer) > 12:
            return False
        return pause_s <= settings.run_s * _patience(burst, step, blobs)

    def _is_next_click(self, burst: _Burst, step: Step, blobs: list[Blob]) -> bool:
        """Whether the pointer has gone elsewhere and acted there while this event was still fading out."""
        if step.dragging or not step.pointer or _travel_px(burst.anchor, step.pointer) < 30:
            return False
        if _travel_px(self._pointer, step.pointer) > 2:
            return False
        tail = max((blob.score for blob in burst.recent if step.time_s - blob.time_s < 0.15), default=0.0)
        return any(blob.score > tail + 1 and blob.box.touches(step.pointer.box, 8) for blob in blobs)

    def _begin(self, step: Step, blobs: list[Blob]) -> _Burst:
        faint = all(blob.is_faint for blob in blobs)
        latest_s = step.time_s - (FADE_LEAD_S if faint else 0.0)
        if step.dragging and step.pointer:  # a drag hides under the pointer at first
            latest_s = min(latest_s, step.pointer.set_off_s - 1e-6)
        before = next((frame for frame in reversed(self._frames) if frame.time_s <= latest_s), self._frames[0])
        touched = np.zeros((self._screen.height, self._screen.width), np.uint8)
        jumped = step.pointer is not None and step.pointer.jumped and step.interval_s < 0.08
        swept = any(blob.mask is None for blob in blobs)  # in which the pointer is easily mistaken
        pointer = self._pointer or step.pointer if swept else step.pointer or self._pointer
        return _Burst(step.time_s, before, pointer, touched, jumped=jumped)

    def _cut(self, burst: _Burst, time_s: float) -> list[Event]:
        """End one piece of a long change and begin the next from its last frame."""
        assert burst.after
        event = self._event(burst, continuing=True)
        unseen = [blob for blob in burst.recent if blob.time_s > burst.after.time_s]
        burst.start_s, burst.before, burst.after, burst.pointer = time_s, burst.after, None, self._pointer
        burst.is_sequel, burst.jumped, burst.peak_score = True, False, 0.0
        burst.boxes.clear()
        burst.touched.fill(0)
        self._touch(burst, unseen)
        return [event] if event else []

    def _touch(self, burst: _Burst, blobs: list[Blob]) -> None:
        for blob in blobs:
            burst.touched[blob.box.padded(6).within(self._screen)] = 255
            if blob.role not in (Role.HOVER, Role.TRIM):
                burst.boxes.append(blob.box)
                burst.peak_score = max(burst.peak_score, blob.score)

    def _extend(self, burst: _Burst, step: Step, blobs: list[Blob]) -> None:
        burst.last = step
        if step.dragging and step.pointer:
            burst.drag_s = step.pointer.set_off_s
        if step.dragging or not burst.anchor or step.time_s - burst.start_s < 0.1 or _acts_at_pointer(step, blobs):
            burst.anchor = step.pointer
        if step.scrolled:
            burst.scrolled = step.time_s, step.scrolled
        burst.recent.extend(blobs)
        self._touch(burst, blobs + [blob for blob in step.blobs if blob.role in (Role.HOVER, Role.TRIM)])

    def _event(self, burst: _Burst, continuing: bool = False) -> Event | None:
        assert burst.after
        before, after = burst.before.picture, burst.after.picture
        area = hull(burst.boxes).padded(6).scaled(0.5).scaled(2).clipped(self._screen)
        old, new = (working_picture(picture, self._scale).crop(area) for picture in (before, after))
        mask = changed_pixels(old, new) & burst.touched[area.slices]
        boxes = [box.moved(area.x0, area.y0) for box in cover(mask)]
        if np.count_nonzero(mask) < 3:
            # The temporal median: what is gone a frame later was a glitch. A longer flash is a pressed button.
            if burst.end_s - burst.start_s < FLASH_S and not burst.is_sequel:
                return None
            boxes = list(merge_boxes(burst.boxes[-48:]))
        shown = tuple(self._displayed(box, after.box) for box in boxes)
        end_s = min(burst.end_s, burst.after.time_s)
        flags = edit_flags(before, after, hull(shown), end_s - burst.start_s, burst.jumped)
        tip = (burst.pointer.tip[0] * self._scale, burst.pointer.tip[1] * self._scale) if burst.pointer else None
        score, trace = burst.peak_score, self._tracer.take()
        return Event(burst.start_s, end_s, shown, burst.before, burst.after, tip, flags, continuing, score, trace)

    def _displayed(self, box: Box, frame: Box) -> Box:
        """From working pixels to the frame's, which reach a little further right and down."""
        shown = box.padded(1).scaled(self._scale)
        x1 = frame.x1 if box.x1 >= self._screen.x1 else shown.x1
        y1 = frame.y1 if box.y1 >= self._screen.y1 else shown.y1
        return Box(shown.x0, shown.y0, x1, y1).clipped(frame)


def _patience(burst: _Burst, step: Step, blobs: list[Blob]) -> float:
    """The share of the longest pause after which these blobs still belong to the burst's action."""
    latest = burst.latest
    wraps = burst.keystrokes >= 8 and has_wrapped(latest, blobs)
    if next_keystroke(latest, blobs) or wraps or is_fading(list(burst.recent), blobs):
        return 1.0
    if is_outcome(latest, blobs) and burst.end_s - burst.start_s < 0.3:
        return 0.8
    if burst.scrolled and step.scrolled and burst.end_s - burst.scrolled[0] < 0.3:
        return 0.48 * (step.scrolled.iou(burst.scrolled[1]) > 0.4)
    # A correction, a completion or the closing Enter follows at the pace of the typing.
    return 0.4 * (burst.keystrokes >= 2)


def _acts_at_pointer(step: Step, blobs: list[Blob]) -> bool:
    sharp = (blob for blob in blobs if blob.mask is not None and blob.peak_levels > 2 * STRONG_LEVELS)
    return any(step.pointer and blob.box.touches(step.pointer.box, 8) for blob in sharp)


def _travel_px(first: Sighting | None, second: Sighting | None) -> float:
    return math.dist(first.box.centre, second.box.centre) if first and second else 0.0
