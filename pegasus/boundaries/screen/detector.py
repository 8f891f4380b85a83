"""The screen detector's stages, joined: blobs are found at once and judged a little later, knowing what follows."""

import math
from collections import deque
from functools import partial

import numpy as np

from pegasus.boundaries.protocol import Event, check_follows
from pegasus.boundaries.relay import Relay
from pegasus.boundaries.screen.animations import Animations
from pegasus.boundaries.screen.bursts import Bursts
from pegasus.boundaries.screen.difference import Differ, scroll_px, working_picture, working_scale
from pegasus.boundaries.screen.hover import Hovers
from pegasus.boundaries.screen.pointer import PointerTracker
from pegasus.boundaries.screen.steps import Role, Step
from pegasus.boundaries.screen.strays import mark_strays
from pegasus.boundaries.screen.tickers import Tickers
from pegasus.boundaries.settings import DetectorSettings
from pegasus.boundaries.threshold import RunningThreshold
from pegasus.video.picture import Frame, Picture

MIN_INTERVAL_S = 0.029  # nothing a hand does needs more than about 30 looks a second
MAX_INTERVAL_S = 0.5
KEEP_EVERY_S = 0.095  # pictures held for the look-ahead while the screen is in motion
KEEP_IDLE_S = 0.39
HISTORY_S = 3.5
LIVE_LOOKAHEAD_S = 1.0


class ScreenDetector:
    """Finds the moments when an action changes a screen. See `BoundaryDetector` for how to feed it."""

    def __init__(self, settings: DetectorSettings | None = None) -> None:
        self.settings = settings or DetectorSettings()
        self.chapter = 0  # no later event depends on the frames before this chapter
        self._relay: Relay | None = None

    def push(self, frame: Picture | np.ndarray, time_s: float) -> list[Event]:
        current, events = Frame(time_s, Picture.of(frame)), []
        if self._relay is None:
            self._relay = Relay(partial(_Run, settings=self.settings), current, self.settings.chapter_s)
        else:
            events = self._relay.push(current)
        self.chapter = self._relay.chapter
        return events

    def flush(self) -> list[Event]:
        relay, self._relay = self._relay, None
        return relay.flush() if relay else []


class _Run:
    """What has been learnt of a video since one of its frames."""

    def __init__(self, first: Frame, settings: DetectorSettings) -> None:
        self._settings = settings
        self._scale = working_scale(first.picture.box)
        self._working = working_picture(first.picture, self._scale)
        screen = self._working.box
        self._differ = Differ(self._working, first.time_s, settings.strictness)
        self._threshold = RunningThreshold(settings.sigmas, settings.score_floor, settings.score_ceiling)
        self._pointer = PointerTracker(screen)
        self._animations = Animations(screen, first.time_s)
        self._tickers = Tickers(screen)
        self._hovers = Hovers(screen)
        self._bursts = Bursts(first, screen, self._scale, settings)
        self._analysed = self._latest = first
        self._intervals_s: deque[float] = deque([MAX_INTERVAL_S], maxlen=30)
        self._kept_s = self._changed_s = first.time_s
        self._judged: deque[Step] = deque()
        self._waiting: deque[Step] = deque()

    def push(self, frame: Frame) -> list[Event]:
        check_follows(frame, self._latest)
        passed_over, self._latest = self._latest, frame
        # At a variable rate, a frame that was passed over may have stayed on screen for long.
        if passed_over is not self._analysed and frame.time_s - passed_over.time_s > 2 * MIN_INTERVAL_S:
            self._analyse(passed_over)
        if frame.time_s - self._analysed.time_s >= MIN_INTERVAL_S:
            self._analyse(frame)
        events = []
        while len(self._waiting) > 1 and self._is_due(self._waiting[0], frame.time_s):
            events += self._judge(ended=False)
        return events

    def flush(self) -> list[Event]:
        if self._latest is not self._analysed:
            self._analyse(self._latest)
        events = []
        while self._waiting:
            events += self._judge(ended=True)
        return events + self._bursts.flush()

    def _is_due(self, step: Step, now_s: float) -> bool:
        """A step with nothing to judge need not wait, which lets a live event close as soon as its pause is over."""
        idle = self._settings.lookahead_s <= LIVE_LOOKAHEAD_S and all(
            blob.role is not Role.ACTION for blob in step.blobs
        )
        return idle or now_s - step.time_s >= self._settings.lookahead_s

    def _analyse(self, frame: Frame) -> None:
        previous, unchanged = self._working, frame.picture is self._analysed.picture
        self._working = previous if unchanged else working_picture(frame.picture, self._scale)
        self._intervals_s.append(min(max(frame.time_s - self._analysed.time_s, MIN_INTERVAL_S), MAX_INTERVAL_S))
        self._analysed = frame
        blobs = self._differ.blobs(self._working, frame.time_s, self._animations.spinners)
        step = Step(frame.time_s, min(self._intervals_s), frame, blobs, self._threshold.value)
        for blob in step.blobs:
            if blob.score + math.log(self._scale) < step.threshold:
                blob.role = Role.NOISE
        weak = [blob.score for blob in step.blobs if blob.score < self._settings.score_ceiling]
        self._threshold.add(max(weak, default=0.0), frame.time_s)
        self._pointer.observe(step, previous.y, self._working.y, self._animations.busy)
        largest = max((blob.box for blob in step.blobs), key=lambda box: box.area, default=None)
        if largest and largest.area > 0.02 * previous.box.area and largest.height > 90:
            step.scroll_px = scroll_px(previous.y[largest.slices], self._working.y[largest.slices])
            step.scrolled = largest if step.scroll_px else None
        self._animations.observe(step)
        self._release_picture(step)
        self._waiting.append(step)

    def _release_picture(self, step: Step) -> None:
        """Let go of the previous step's picture, unless it may become an event's before or after frame."""
        spinners = self._animations.spinners
        acted = any(
            blob.role is Role.ACTION and all(blob.box.share_in(box) < 1 for box in spinners) for blob in step.blobs
        )
        if self._waiting:
            previous = self._waiting[-1]
            set_off = step.pointer is not None and step.pointer.set_off_s == step.time_s
            onset = set_off or (acted and step.time_s - self._changed_s > KEEP_EVERY_S)
            idle = self._kept_s - self._changed_s > 2 * KEEP_EVERY_S
            if onset or previous.time_s - self._kept_s >= (KEEP_IDLE_S if idle else KEEP_EVERY_S):
                self._kept_s = previous.time_s
            else:
                previous.frame = None
        if acted:
            self._changed_s = step.time_s

    def _judge(self, ended: bool) -> list[Event]:
        step = self._waiting[0]
        self._animations.mark(step, self._analysed.time_s, ended)
        if any(blob.role is Role.ACTION for blob in step.blobs):
            around = [*self._judged, *self._waiting]
            mark_strays(step, around, self._animations.busy)
            self._tickers.mark_carets(step, around)
            self._tickers.mark_trim(step, around)
            self._hovers.mark(step, around)
            self._tickers.mark_clocks(step, around)
        self._waiting.popleft()
        events = self._bursts.add(step)
        step.frame = None
        self._judged.append(step)
        while step.time_s - self._judged[0].time_s > HISTORY_S:
            self._judged.popleft()
        return events
