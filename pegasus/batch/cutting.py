"""Feed a video's frames to a cutter, and say how far it has come."""

import math
import time
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path

from pegasus.boundaries import BoundaryDetector
from pegasus.errors import VideoError
from pegasus.settings import Settings
from pegasus.tokens.cutter import Cutter, Cuttings
from pegasus.video import Video

PROGRESS_EVERY_S = 0.25


@dataclass(frozen=True)
class Reading:
    path: Path
    settings: Settings
    threads: int
    limit_s: float

    def video(self, from_s: float = 0.0) -> Video:
        return Video(self.path, threads=self.threads, from_s=from_s)


@dataclass(frozen=True)
class Finished:
    duration_s: float
    damage: str | None
    size_changes_s: list[float]


def cut_video(reading: Reading, video: Video, detector: BoundaryDetector) -> Generator[Cuttings | float | Finished]:
    """A float is the share of the video that has been read."""
    settings, reported_s, share = reading.settings, time.monotonic(), 1.0
    cutter = Cutter(detector, settings.tokens, pixels=settings.pixels, overviews=settings.embeddings)
    try:
        for frame in video:
            yield from cutter.push(frame)
            read = min(frame.time_s / (video.claimed_duration_s or math.inf), 1.0)
            if frame.time_s > reading.limit_s and read:
                share = read
                break
            if time.monotonic() - reported_s > PROGRESS_EVERY_S:
                yield read
                reported_s = time.monotonic()
        yield from cutter.flush(video.duration_s)
    except ValueError as error:
        raise VideoError(f"{video.path}: {error}") from error
    yield share
    yield Finished(video.duration_s, video.damage, video.size_changes_s)
