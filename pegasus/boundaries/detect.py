"""The events of a video file."""

from __future__ import annotations

import os
from collections.abc import Iterator

from pegasus.boundaries.protocol import BoundaryDetector, Event, join_pieces, run_detector
from pegasus.boundaries.screen.detector import ScreenDetector
from pegasus.boundaries.settings import DetectorSettings
from pegasus.boundaries.whole_frame import WholeFrameDetector
from pegasus.video import Video


def make_detector(settings: DetectorSettings) -> BoundaryDetector:
    return ScreenDetector(settings) if settings.score == "local" else WholeFrameDetector(settings)


def detect(
    video: str | os.PathLike[str] | Video, *, detector: BoundaryDetector | DetectorSettings | None = None
) -> Iterator[Event]:
    """Yield a video's events in order, with the pieces of each continuous change joined."""
    if not isinstance(detector, BoundaryDetector):
        detector = make_detector(detector or DetectorSettings())
    return join_pieces(run_detector(detector, video if isinstance(video, Video) else Video(video)))
