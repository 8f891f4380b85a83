"""The loop over a live source's frames."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

import numpy as np

from pegasus.boundaries.protocol import BoundaryDetector, Event
from pegasus.detection import Sight, make_detector
from pegasus.errors import UsageError
from pegasus.live.narration import MAX_GAP_S, MIN_GAP_S, Narration, Narrator
from pegasus.live.storing import LiveStore
from pegasus.locations import Where, is_local, locate
from pegasus.settings import Settings
from pegasus.store.placing import claim
from pegasus.tokens.cutter import Cutter
from pegasus.tokens.model import Model, default_model
from pegasus.video.live import RECONNECT_S, LiveVideo
from pegasus.video.picture import Frame, Picture
from pegasus.vlm.interface import Vlm

LOG = logging.getLogger(__name__)
LOOKAHEAD_S = 0.45  # a caret that blinks at the end of the second that typing may pause delays the event by this


class Watch:
    """Iterating yields each `Event` as it closes, and with a `vlm`, each `Narration` when it is ready.

    `source` is a file, a pipe (`-` for standard input), a URL, `screen[:DISPLAY]` or `camera[:NUMBER]`.
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        store: Where | None = None,
        *,
        settings: Settings | None = None,
        model: Model | None = None,
        vlm: Vlm | None = None,
        min_gap_s: float = MIN_GAP_S,
        max_gap_s: float = MAX_GAP_S,
        speed: float = 1.0,
        reconnect_s: float = RECONNECT_S,
        overwrite: bool = False,
        notice: Callable[[str], None] = LOG.warning,
    ) -> None:
        settings = settings or Settings()
        lookahead_s = min(settings.detector.lookahead_s, LOOKAHEAD_S)
        self.settings = replace(settings, detector=replace(settings.detector, lookahead_s=lookahead_s))
        self.video = LiveVideo(source, notice, speed=speed, reconnect_s=reconnect_s)
        self._store, self._given_model, self._overwrite = locate(store) if store else None, model, overwrite
        if self._store and not is_local(self._store):
            raise UsageError(f"{store}: a live store must be on a disk")
        if not 0 <= min_gap_s <= max_gap_s:
            raise UsageError(f"the gaps between narrations must rise from 0, not be {min_gap_s} and {max_gap_s} s")
        self._finished = False
        self.narrator = vlm and Narrator(vlm, self._model.embed_image, min_gap_s, max_gap_s)

    def stop(self) -> None:
        """Finish: the open event is closed, and the store completed."""
        self.video.stop()

    def __iter__(self) -> Iterator[Event | Narration]:
        frame = None
        for frame, events in self._detections():
            yield from events
            yield from self.narrator.push(frame, events) if self.narrator else ()
        if self.narrator and frame:
            yield from self.narrator.finish(frame)

    @cached_property
    def _model(self) -> Model:
        return self._given_model or default_model()

    def _detections(self) -> Iterator[tuple[Frame, list[Event]]]:
        settings, sight, frame = self.settings, None, None
        if settings.domain == "natural":
            sight = Sight.of(self._model, settings)
            sight.embed(np.zeros((settings.natural.input_px,) * 2 + (3,), np.uint8))  # loaded before the clock starts
        tap = _Tap(make_detector(settings, sight))
        with ExitStack() as stack:
            store = cutter = None
            if self._store:
                stack.enter_context(claim(self._store))
                store = LiveStore(self._store, settings, self._model, self._overwrite)
                cutter = Cutter(tap, settings.tokens, pixels=settings.pixels, overviews=settings.embeddings)
                stack.callback(lambda: store.close(self.video.time_s, self._damage()))
            for frame in self.video:
                if store and cutter:
                    store.add(cutter.push(frame), frame.time_s)
                else:
                    tap.push(frame.picture, frame.time_s)
                yield frame, tap.take()
            if store and cutter:
                store.add(cutter.flush(), self.video.time_s)
            else:
                tap.flush()
            self._finished = True
            if frame:
                yield frame, tap.take()

    def _damage(self) -> str | None:
        if not self._finished:
            return f"watching broke off at {self.video.time_s:.1f} s"
        dropped = self.video.dropped_frames
        return self.video.damage or (f"{dropped:,} frames were dropped" if dropped else None)


class _Tap:
    """Passes a detector's events on, and keeps them for a second reader."""

    def __init__(self, detector: BoundaryDetector) -> None:
        self._detector = detector
        self._events: list[Event] = []

    def push(self, frame: Picture, time_s: float) -> list[Event]:
        self._events += (events := self._detector.push(frame, time_s))
        return events

    def flush(self) -> list[Event]:
        self._events += (events := self._detector.flush())
        return events

    def take(self) -> list[Event]:
        events, self._events = self._events, []
        return events
