"""Read one video to its shots. `serve` does so for a `ScanProcess`."""

from __future__ import annotations

import math
import os
import pickle
import queue
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from pegasus.batch.sources import read_through, relative_name
from pegasus.boundaries import BoundaryDetector
from pegasus.boundaries.natural.predictor import Predictor
from pegasus.boundaries.natural.sampling import Embed
from pegasus.detection import Sight, make_detector
from pegasus.errors import PegasusError, ReadError, VideoError
from pegasus.locations import is_local, locate, may_pass, size_and_time
from pegasus.settings import Settings
from pegasus.store.format import Source
from pegasus.tokens.scanner import Scanner
from pegasus.tokens.steps import Shot
from pegasus.video import Video

PROGRESS_EVERY_S = 0.25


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
Message = Shot | float | Scanned


def scan(request: ScanRequest, embed: Embed, detector: BoundaryDetector | None = None) -> Iterator[Message]:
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
    video = Video(local, threads=request.threads)
    detector = detector or make_detector(settings, Sight(embed, request.predictor))
    try:
        yield from _shots(
            video,
            Scanner(detector, settings.tokens, pixels=settings.pixels, overviews=settings.embeddings),
            request.limit_s,
        )
    except VideoError as error:
        failure = ReadError if isinstance(error.__cause__, OSError) and may_pass(error.__cause__) else VideoError
        raise failure(str(error).replace(str(local), str(location))) from error
    except ValueError as error:
        raise VideoError(f"{location}: {error}") from error
    yield Scanned(source, video.duration_s, video.damage, video.size_changes_s)


def _shots(video: Video, scanner: Scanner, limit_s: float) -> Iterator[Message]:
    reported_s, share = time.monotonic(), 1.0
    for frame in video:
        yield from scanner.push(frame)
        read = min(frame.time_s / (video.claimed_duration_s or math.inf), 1.0)
        if frame.time_s > limit_s and read:
            share = read
            break
        if time.monotonic() - reported_s > PROGRESS_EVERY_S:
            yield read
            reported_s = time.monotonic()
    yield from scanner.flush(video.duration_s)
    yield share


def serve() -> None:
    """The pipes lead only to the process that started this one."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    cv2.setNumThreads(1)
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(requests,), daemon=True).start()

    def send(message: Message | PegasusError | np.ndarray) -> None:
        try:
            pickle.dump(message, replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()
        except BrokenPipeError:
            os._exit(0)

    def embed(image: np.ndarray) -> np.ndarray:
        """The parent has the model."""
        send(image)
        return requests.get()

    while True:
        for message in _answer(requests.get(), embed):
            send(message)


def _receive(requests: queue.SimpleQueue[Any]) -> None:
    """Also ends the process when its parent has gone, even in the middle of a hung decoder."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def _answer(request: ScanRequest, embed: Embed) -> Iterator[Message | PegasusError]:
    try:
        yield from scan(request, embed)
    except PegasusError as error:
        yield error
    except Exception as error:
        yield VideoError(f"{request.video}: {type(error).__name__}: {error}")
