"""The paper's detector as written, which scores the whole frame's mean change, and plain RGB differencing."""

import math
from collections import deque
from dataclasses import replace

import cv2
import numpy as np

from pegasus.boundaries.pixels import changed_pixels
from pegasus.boundaries.protocol import Event, check_follows
from pegasus.boundaries.regions import cover
from pegasus.boundaries.settings import DetectorSettings
from pegasus.boundaries.threshold import RunningThreshold
from pegasus.video.picture import Frame, Picture

SAMPLE_HZ = 10
MAX_SIDE_PX = 640
SUPPRESS_S = 0.25  # a score counts only if none within this time is higher


class WholeFrameDetector:
    """The threshold is taken over the video so far, where the paper takes it over all of it."""

    def __init__(self, settings: DetectorSettings) -> None:
        self.settings = settings
        self._reset()

    def _reset(self) -> None:
        self._threshold = RunningThreshold(self.settings.sigmas, memory_s=math.inf)
        self._latest: Frame | None = None
        self._tick = 0
        self._samples: deque[tuple[Frame, np.ndarray]] = deque(maxlen=3)
        self._filtered: tuple[Frame, np.ndarray] | None = None
        self._waiting: deque[Event] = deque()  # one for each sample, whatever its score
        self._judged: deque[tuple[float, float]] = deque(maxlen=SAMPLE_HZ)
        self._open: Event | None = None

    def push(self, frame: Picture | np.ndarray, time_s: float) -> list[Event]:
        previous, current = self._latest, Frame(time_s, Picture.of(frame))
        check_follows(current, previous or current)
        self._latest = current
        tick = math.floor(time_s * SAMPLE_HZ + 1e-6)
        # A frame that stayed on screen through a sample counts again, or the median would drop it as a flicker.
        if previous is None or tick > self._tick + 1:
            self._sample(previous or self._latest)
        if previous is None or tick > self._tick:
            self._sample(self._latest)
        self._tick = tick
        events = []
        while self._waiting and time_s - self._waiting[0].start_s > max(self.settings.lookahead_s, 2 * SUPPRESS_S):
            events += self._judge()
        return events

    def flush(self) -> list[Event]:
        if self._latest:
            self._sample(self._latest)
        events = []
        while self._waiting:
            events += self._judge()
        events += self._close()
        self._reset()
        return events

    def _sample(self, frame: Frame) -> None:
        picture = frame.picture
        while picture.box.side > MAX_SIDE_PX:
            picture = picture.resized(max(picture.box.x1 // 2, 1), max(picture.box.y1 // 2, 1))
        pixels = picture.rgb()
        if self.settings.score == "paper":
            self._samples.append((frame, cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab)))
            if len(self._samples) < 3:
                self._filtered = self._samples[0]
                return
            (_, first), (frame, middle), (_, last) = self._samples
            pixels = np.clip(middle, np.minimum(first, last), np.maximum(first, last))  # the median of three
        previous, self._filtered = self._filtered, (frame, pixels)
        if previous:
            score = cv2.norm(previous[1], pixels, cv2.NORM_L1) / pixels.size
            self._threshold.add(score, frame.time_s)
            self._waiting.append(Event(frame.time_s, frame.time_s, (), previous[0], frame, score=score))

    def _judge(self) -> list[Event]:
        change = self._waiting.popleft()
        rivals = [*self._judged, *((other.start_s, other.score) for other in self._waiting)]
        self._judged.append((change.start_s, change.score))
        ended = self._close() if self._open and change.start_s - self._open.end_s > self.settings.run_s else []
        if change.score <= self._threshold.value:
            return ended
        if any(score > change.score for time_s, score in rivals if abs(time_s - change.start_s) < SUPPRESS_S):
            return ended
        if self._open and change.start_s - self._open.start_s >= self.settings.piece_s:
            change = replace(change, before=self._open.after)
            ended = self._close(continuing=True)
        burst = self._open or change
        self._open = replace(burst, end_s=change.end_s, after=change.after, score=max(burst.score, change.score))
        return ended

    def _close(self, continuing: bool = False) -> list[Event]:
        event, self._open = self._open, None
        if event is None:
            return []
        assert event.before and event.after
        boxes = cover(changed_pixels(event.before.picture, event.after.picture, self.settings.strictness))
        return [replace(event, boxes=boxes or (event.after.picture.box,), continuing=continuing)]
