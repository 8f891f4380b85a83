"""From boundary scores to events. No sample is judged by a later one."""

import math
from dataclasses import replace

import numpy as np

from pegasus.boundaries.natural.motion import differences
from pegasus.boundaries.natural.sampling import MOVED_LEVELS, SAMPLE_S, Embed, Sample, Sampler
from pegasus.boundaries.natural.score import Predict, Scorer
from pegasus.boundaries.natural.settings import NaturalSettings
from pegasus.boundaries.protocol import Event
from pegasus.boundaries.regions import cover, merge_boxes
from pegasus.boundaries.trace import Moment, Trace
from pegasus.geometry import Box
from pegasus.video.picture import Frame, Picture

QUIET_S = 0.9  # two samples under the threshold end an event; a fade through black has one


class NaturalDetector:
    """An event is a run of boundaries: a cut, a fade, or someone coming in. See `BoundaryDetector` for feeding it."""

    def __init__(self, embed: Embed, settings: NaturalSettings | None = None, predict: Predict | None = None) -> None:
        self._embed, self._predict, self.settings = embed, predict, settings or NaturalSettings()
        self._reset()

    def _reset(self) -> None:
        self._sampler, self._segmenter = (
            Sampler(self._embed, self.settings.input_px),
            Segmenter(self.settings, self._predict),
        )

    def push(self, frame: Picture | np.ndarray, time_s: float) -> list[Event]:
        samples = self._sampler.push(Frame(time_s, Picture.of(frame)))
        return [event for sample in samples for event in self._segmenter.add(sample)]

    def flush(self) -> list[Event]:
        events = [event for sample in self._sampler.flush() for event in self._segmenter.add(sample)]
        events += self._segmenter.close()
        self._reset()
        return events


class Segmenter:
    def __init__(self, settings: NaturalSettings, predict: Predict | None) -> None:
        self._settings, self._predict = settings, predict
        self._previous: Sample | None = None
        self._open: Event | None = None
        self._trace = Trace()

    def add(self, sample: Sample) -> list[Event]:
        previous, self._previous = self._previous, sample
        if previous is None:
            self._scorer, self._pooled = Scorer(self._settings, self._predict, sample), sample.embedding
            return []
        time_s, (score, threshold) = sample.frame.time_s, self._scorer.score(sample)
        events = []
        if self._open and score > threshold and (sample.jump or self._open.flags):
            events = self.close()  # a cut is an event of its own
        elif self._open and score > threshold and time_s - self._open.start_s > self._settings.piece_s:
            events = self.close(continuing=True)
        self._trace.moments.append(Moment(time_s, score, threshold))
        # Each frame's weight falls with its distance from the boundary, wherever that turns out to be.
        self._pooled = (
            self._pooled * math.exp((previous.frame.time_s - time_s) / self._settings.pooling_s) + sample.embedding
        )
        if score > threshold:
            self._extend(previous, sample, score)
        elif self._open and (self._open.flags or time_s - self._open.end_s > QUIET_S):
            events = self.close()
        elif self._open:
            self._open = replace(self._open, after=sample.frame)
        return events

    def close(self, continuing: bool = False) -> list[Event]:
        event, self._open = self._open, None
        if event is None:
            return []
        assert event.embedding is not None and self._previous
        self._pooled = np.zeros_like(self._pooled)
        embedding = event.embedding / np.linalg.norm(event.embedding)
        return [replace(event, continuing=continuing, embedding=embedding, trace=self._trace.take())]

    def _extend(self, previous: Sample, sample: Sample, score: float) -> None:
        time_s, boxes = sample.frame.time_s, _moved_boxes(previous, sample)
        if self._open:
            event = replace(self._open, end_s=time_s, boxes=merge_boxes([*self._open.boxes, *boxes]))
        elif sample.jump:
            before, cut = sample.jump
            event = Event(cut.time_s, cut.time_s, boxes, before, flags=("cut",))
        else:
            event = Event(
                max(time_s - SAMPLE_S / 2, (previous.frame.time_s + time_s) / 2), time_s, boxes, previous.frame
            )
        self._open = replace(event, after=sample.frame, score=max(event.score, score), embedding=self._pooled)


def _moved_boxes(previous: Sample, sample: Sample) -> tuple[Box, ...]:
    moved, frame = differences(previous.thumbnail, sample.thumbnail), sample.frame.picture.box
    scale = np.tile(np.divide(frame[2:], moved.shape[::-1]), 2)
    boxes = cover(np.uint8(255) * (moved > max(MOVED_LEVELS, moved.max() // 4)))
    return tuple(Box(*box.padded(1) * scale).scaled(1).clipped(frame) for box in boxes) or (frame,)
