"""Read one video to its shots."""

import math
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from pegasus.batch.chapters import count_chapters, cut_in_chapters
from pegasus.batch.cutting import Finished, Reading, cut_video
from pegasus.batch.sources import read_through, relative_name
from pegasus.boundaries import BoundaryDetector
from pegasus.boundaries.natural.predictor import Predictor
from pegasus.boundaries.natural.sampling import Embed
from pegasus.detection import Sight, make_detector
from pegasus.errors import ReadError, VideoError
from pegasus.locations import is_local, locate, may_pass, size_and_time
from pegasus.settings import Settings
from pegasus.store.format import Source
from pegasus.tokens.cutter import Cuttings
from pegasus.tokens.numbering import Numbering
from pegasus.tokens.steps import Shot


@dataclass(frozen=True)
class ScanRequest:
    video: str
    store: str
    scratch: Path  # a remote video is copied here
    settings: Settings
    threads: int
    predictor: Predictor | None
    limit_s: float = math.inf  # of the video, when only a sample is wanted


@dataclass(frozen=True)
class Scanned:
    source: Source
    duration_s: float
    damage: str | None
    size_changes_s: list[float]


# A float is the share of the video that has been read.
type Message = Shot | float | Scanned


def scan(request: ScanRequest, embed: Embed, detector: BoundaryDetector | None = None) -> Generator[Message]:
    """The last message is `Scanned`."""
    location, settings = locate(request.video), request.settings
    local = location if is_local(location) else request.scratch / "video"
    if is_local(location) and not location.is_file():
        raise VideoError(f"{location}: {'not a file' if location.exists() else 'no such file'}")
    try:
        size_bytes, modified_s = size_and_time(location)
        for sha256 in read_through(location, None if local is location else local):  # noqa: B007
            yield 0.0
    except Exception as error:
        failure = ReadError if may_pass(error) else VideoError
        raise failure(f"{location}: cannot be read: {getattr(error, 'strerror', None) or repr(error)}") from error
    source = Source(relative_name(location, locate(request.store)), size_bytes, modified_s, sha256)
    reading, numbering = Reading(local, settings, request.threads, request.limit_s), Numbering(settings.tokens.reuse)
    try:
        if detector is None and (count := count_chapters(reading)) > 1:
            messages = cut_in_chapters(reading, count)
        else:
            detector = detector or make_detector(settings, Sight(embed, request.predictor))
            messages = cut_video(reading, reading.video(), detector)
        with closing(messages):
            for message in messages:
                if isinstance(message, Finished):
                    yield Scanned(source, message.duration_s, message.damage, message.size_changes_s)
                else:
                    yield numbering.shot(message) if isinstance(message, Cuttings) else message
    except VideoError as error:
        raise type(error)(str(error).replace(str(local), str(location))) from error
