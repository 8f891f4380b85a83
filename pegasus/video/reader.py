"""Read a video file once, as upright frames of one size with true times."""

import os
from bisect import bisect
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import av
import numpy as np

from pegasus.errors import ReadError, VideoError
from pegasus.locations import may_pass
from pegasus.video.decode import MAX_SIDE_PX, Decoded, decode_segments
from pegasus.video.picture import Frame, Picture
from pegasus.video.segments import Filter, segments_near, split_segments

# Playlist formats are left out: they would open other files or URLs.
FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,gif,ivf,nut,mxf,yuv4mpegpipe,h264,hevc"
FALLBACK_RATE_HZ = 25
HOLE_BYTES, HOLE_S = 512, 0.2
CLOCK_RESET_S = 0.5  # a step back by more than this is a new part joined on, not jitter


class Video:
    """A video file. Iterating yields its frames; `duration_s`, `damage` and `size_changes_s` fill as it goes.

    With `skip_idle`, frames that show next to nothing new are left out, and not decoded if no other depends on them.
    With `only_at_s`, so are the stretches between keyframes that lie far from all those times.
    With `from_s`, so is all before that time.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        threads: int | None = None,
        skip_idle: bool = True,
        only_at_s: Sequence[float] | None = None,
        from_s: float = 0.0,
    ) -> None:
        self.path, self._from_s = Path(path), from_s
        self._only_at_s = None if only_at_s is None else sorted(only_at_s)
        self._threads = threads or os.process_cpu_count() or 1
        self._skip_idle = skip_idle
        self.claimed_duration_s: float | None = None  # from the header, which may be wrong or silent
        self.duration_s = 0.0
        self.damage: str | None = None  # what was lost, if only a part of the file decodes
        self.size_changes_s: list[float] = []

    def __iter__(self) -> Iterator[Frame]:
        self.duration_s, self.damage, self.size_changes_s = 0.0, None, []
        with self._opened() as (container, stream):
            yield from self._frames(container, stream)

    def seekable_s(self) -> float:
        """The claimed duration, if decoding can start at keyframes inside it, and otherwise zero."""
        with self._opened() as (container, stream):
            first = next(split_segments(self._packets(container, stream), stream, skip_idle=False))
        return (self.claimed_duration_s or 0.0) if first.closes and not first.alone else 0.0

    @contextmanager
    def _opened(self) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
        try:
            with self._open() as container:
                yield container, choose_stream(container, self.path)
        except av.FFmpegError as error:
            failure = ReadError if isinstance(error, OSError) and may_pass(error) else VideoError
            raise failure(f"{self.path}: cannot be read as a video: {error.strerror}") from error

    def _open(self) -> av.container.InputContainer:
        if not self.path.is_file():
            raise VideoError(f"{self.path}: {'not a file' if self.path.exists() else 'no such file'}")
        if not self.path.stat().st_size:
            raise VideoError(f"{self.path}: the file is empty")
        options = {
            "format_whitelist": FORMATS,
            "protocol_whitelist": "file",
            "max_pixels": str(MAX_SIDE_PX**2),
        }
        try:
            container = av.open(f"file:{self.path}", options=options)
        except (av.InvalidDataError, av.error.ArgumentError, av.error.EOFError) as error:
            cause = "not a video in a supported container, or its index is missing because it was cut off"
            raise VideoError(f"{self.path}: {cause}") from error
        self.claimed_duration_s = container.duration / av.time_base if container.duration else None
        return container

    def _frames(self, container: av.container.InputContainer, stream: av.VideoStream) -> Iterator[Frame]:
        clock = _Clock(stream)
        near = partial(segments_near, is_wanted=self._is_wanted, time_of=clock.time_of)
        keep: Filter = near if self._from_s or self._only_at_s is not None else iter
        segments = split_segments(self._packets(container, stream), stream, self._skip_idle, keep)
        stored: Picture | None = None
        with closing(decode_segments(segments, stream, self._threads)) as results:
            for decoded in results:
                if decoded.damaged and not self.damage:
                    self.damage = f"damaged data near {self.duration_s:.1f} s"
                if decoded.picture is None:
                    continue
                time_s, self.duration_s = clock.span_s(decoded)
                if stored is None:
                    quarter_turns = decoded.quarter_turns
                    width = round(decoded.picture.box.width * (stream.sample_aspect_ratio or 1))
                    size = width, decoded.picture.box.height
                    _check_size(self.path, *size)
                elif decoded.picture.box != stored.box:
                    self.size_changes_s.append(time_s)
                if decoded.picture is not stored:
                    stored, shown = decoded.picture, rotated(decoded.picture.resized(*size), quarter_turns)
                if time_s >= self._from_s:
                    yield Frame(time_s, shown)
        if stored is None:
            raise VideoError(f"{self.path}: no frame could be decoded")

    def _is_wanted(self, start_s: float, end_s: float) -> bool:
        times_s = self._only_at_s
        return end_s > self._from_s and (times_s is None or bisect(times_s, start_s) < bisect(times_s, end_s))

    def _packets(self, container: av.container.InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
        """The stream's packets. Those of the other streams only show how far the file really goes."""
        start_s = (container.start_time or 0) / av.time_base
        end_s, longest_gap_s = start_s, 0.0
        holes = _Holes() if "matroska" in container.format.name else None
        try:
            for packet in container.demux():
                if packet.pts is not None and packet.time_base:
                    packet_end_s = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
                    if holes and holes.precede(packet, packet_end_s - end_s) and not self.damage:
                        self.damage = f"damaged data near {end_s - start_s:.1f} s"
                    longest_gap_s, end_s = max(longest_gap_s, packet_end_s - end_s), max(end_s, packet_end_s)
                if packet.stream_index == stream.index and packet.size:
                    if packet.is_corrupt and not self.damage:
                        self.damage = f"damaged data near {end_s - start_s:.1f} s"
                    yield packet
        except av.InvalidDataError:
            self.damage = self.damage or f"damaged data near {end_s - start_s:.1f} s"
        # Some containers count their duration from zero and some from the first packet: allow either.
        missing_s = (self.claimed_duration_s or 0) - end_s + min(start_s, 0)
        if longest_gap_s and missing_s > 0.5 + longest_gap_s:
            self.damage = f"cut off at {end_s - start_s:.1f} s of {self.claimed_duration_s:.1f} s"


def choose_stream(container: av.container.InputContainer, name: object) -> av.VideoStream:
    cover_art = av.stream.Disposition.attached_pic
    streams = [stream for stream in container.streams.video if not stream.disposition & cover_art]
    if not streams:
        raise VideoError(f"{name}: the file has no video stream")
    if not (streams := [stream for stream in streams if stream.codec_context]):
        raise VideoError(f"{name}: there is no decoder for its video codec")
    stream = max(streams, key=lambda each: each.codec_context.width * each.codec_context.height)
    _check_size(name, stream.codec_context.width, stream.codec_context.height)
    return stream


def _check_size(name: object, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE_PX:
        raise VideoError(f"{name}: frames of {width}x{height} exceed the limit of {MAX_SIDE_PX} px a side")


class _Holes:
    """The Matroska demuxer steps over damage without a word. It shows as bytes and time both going missing."""

    def __init__(self) -> None:
        self._end_byte: int | None = None

    def precede(self, packet: av.Packet, gap_s: float) -> bool:
        if packet.pos is None:
            return False
        end_byte = packet.pos if self._end_byte is None else self._end_byte
        self._end_byte = max(end_byte, packet.pos) + packet.size
        return packet.pos - end_byte > HOLE_BYTES and gap_s > HOLE_S


def rotated(picture: Picture, quarter_turns: int) -> Picture:
    if not quarter_turns:
        return picture
    y, cb, cr = (np.ascontiguousarray(np.rot90(plane, quarter_turns)) for plane in picture.planes)
    return replace(picture, y=y, cb=cb, cr=cr)


class _Clock:
    """Turns timestamps into seconds from the first frame that never run backwards."""

    def __init__(self, stream: av.VideoStream) -> None:
        assert stream.time_base
        self._tick = stream.time_base
        self._nominal_ticks = max(1, round(1 / ((stream.guessed_rate or FALLBACK_RATE_HZ) * self._tick)))
        self._origin: int | None = None
        self._now = self._end = 0

    def span_s(self, decoded: Decoded) -> tuple[float, float]:
        """When the picture appears, and when it would leave if it were the last."""
        if decoded.pts is None:
            self._now = self._end
        else:
            if self._origin is None or self._seconds(self._now + self._origin - decoded.pts) > CLOCK_RESET_S:
                self._origin = decoded.pts - self._end
            self._now = max(self._now, decoded.pts - self._origin)
        self._end = self._now + (decoded.duration_ticks or self._nominal_ticks)
        return self._seconds(self._now), self._seconds(self._end)

    def time_of(self, pts: int) -> float | None:
        """None until the first picture has set the clock."""
        return None if self._origin is None else self._seconds(pts - self._origin)

    def _seconds(self, ticks: int) -> float:
        return ticks * self._tick.numerator / self._tick.denominator
