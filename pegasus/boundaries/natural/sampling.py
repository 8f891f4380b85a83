"""Look at a video twice a second: how far it moved, whether it jumped, and what it shows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from pegasus.boundaries.natural.motion import energy, own_motion, thumbnail_of
from pegasus.boundaries.protocol import check_follows
from pegasus.video.picture import Frame, Picture

type Embed = Callable[[np.ndarray], np.ndarray]  # from (side, side, 3) uint8 RGB to a vector

SAMPLE_S = 0.5
MOVED_LEVELS = 12
JUMP_LEVELS, JUMP_RATIO = 6.0, 2.5  # a cut changes this much, and this many times more than the frames around it


@dataclass(frozen=True)
class Sample:
    frame: Frame
    thumbnail: np.ndarray
    motion: float  # since the last sample, in levels
    embedding: np.ndarray  # of unit length; the last sample's very array if nothing moved
    jump: tuple[Frame, Frame] | None  # the frames on either side of a cut since the last sample


class Sampler:
    def __init__(self, embed: Embed, input_px: int) -> None:
        self._embed, self._size = embed, (input_px, input_px)
        self._sample: Sample | None = None
        self._steps: list[float] = []  # from frame to frame, in this interval and the one before
        self._largest: tuple[float, Frame, Frame] | None = None
        self._earlier_steps = 0

    def push(self, frame: Frame) -> list[Sample]:
        if self._sample is None:
            self._latest, self._thumbnail = frame, thumbnail_of(frame.picture)
            self._embedded = self._thumbnail
            self._sample = Sample(frame, self._thumbnail, 0.0, self._unit_embedding(frame.picture), None)
            return [self._sample]
        check_follows(frame, self._latest)
        # At a variable rate, the frame before may have stayed on screen past a sample's time.
        samples = (
            [self._take(Frame(frame.time_s - SAMPLE_S, self._latest.picture))]
            if frame.time_s - self._latest.time_s > 2 * SAMPLE_S
            else []
        )
        thumbnail = self._thumbnail if frame.picture is self._latest.picture else thumbnail_of(frame.picture)
        self._steps.append(energy(self._thumbnail, thumbnail))
        if self._largest is None or self._steps[-1] > self._largest[0]:
            self._largest = self._steps[-1], self._latest, frame
        self._latest, self._thumbnail = frame, thumbnail
        if _tick(frame.time_s) > _tick(self._sample.frame.time_s):
            samples.append(self._take(frame))
        return samples

    def flush(self) -> list[Sample]:
        return [self._take(self._latest)] if self._sample and self._latest.time_s > self._sample.frame.time_s else []

    def _take(self, frame: Frame) -> Sample:
        assert self._sample
        embedding, jump = self._sample.embedding, None
        # Against the pixels last embedded, so that slow change adds up.
        if cv2.norm(self._embedded, self._thumbnail, cv2.NORM_INF) > MOVED_LEVELS:
            embedding, self._embedded = self._unit_embedding(frame.picture), self._thumbnail
        others = sorted(self._steps)[:-1]
        if self._largest and others and self._largest[0] > max(JUMP_LEVELS, JUMP_RATIO * np.quantile(others, 0.8)):
            jump = self._largest[1:]
        self._sample = Sample(
            frame, self._thumbnail, own_motion(self._sample.thumbnail, self._thumbnail), embedding, jump
        )
        self._steps, self._largest = self._steps[self._earlier_steps :], None
        self._earlier_steps = len(self._steps)
        return self._sample

    def _unit_embedding(self, picture: Picture) -> np.ndarray:
        embedding = np.asarray(self._embed(picture.rgb(self._size)), np.float32)
        return embedding / np.linalg.norm(embedding)


def _tick(time_s: float) -> int:
    return math.floor(time_s / SAMPLE_S + 1e-6)
