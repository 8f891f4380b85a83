"""Decode segments on several threads and hand their pictures over in order, pixel for pixel as one decoder would."""

import atexit
import threading
from collections import defaultdict, deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from pegasus.memory import keep_freed_memory
from pegasus.video.patches import Patch
from pegasus.video.picture import Picture
from pegasus.video.segments import Segment

MAX_SIDE_PX = 16384
READ_AHEAD_BYTES = 128 << 20  # shared by all threads, above a floor for each
MIN_READ_AHEAD_BYTES = 32 << 20
HANDOVER_PICTURES = 8  # held for a reader that is taking them as they come
# Above this rate pictures share too few pixels to be read far ahead, so the decoder's own threads do better.
DENSE_BITS_PER_PIXEL = 0.01
BROKEN_DATA_ERRORS = av.InvalidDataError, av.error.PatchWelcomeError, av.error.PermissionError, av.error.ArgumentError
MATRIX_BY_TAG = {1: "bt709", 5: "bt601", 6: "bt601", 9: "bt2020"}


@dataclass(frozen=True)
class Decoded:
    """One result of the decoder. There is no picture where a packet could not be decoded."""

    picture: Picture | None
    pts: int | None = None
    duration_ticks: int = 0
    quarter_turns: int = 0  # anticlockwise, still to be applied
    damaged: bool = False


def decode_segments(segments: Iterable[Segment], stream: av.VideoStream, threads: int) -> Generator[Decoded]:
    keep_freed_memory()
    if threads > 1:
        yield from _decode_in_parallel(segments, stream, threads)
        return
    for _, results in _jobs(segments, stream, threads):
        yield from results


def _decode_in_parallel(segments: Iterable[Segment], stream: av.VideoStream, threads: int) -> Iterator[Decoded]:
    pending: deque[_Channel] = deque()
    budget_bytes = max(READ_AHEAD_BYTES // threads, MIN_READ_AHEAD_BYTES)

    def stop() -> None:
        for channel in pending:
            channel.close()
        for channel in pending:
            channel.thread.join()

    atexit.register(stop)  # for a reader that is abandoned without being closed
    try:
        for segment, results in _jobs(segments, stream, threads):
            turn = pending[-1] if not segment.opens else pending[0] if len(pending) == threads else None
            pending.append(_Channel(results, budget_bytes, turn.thread if turn else None))
            if len(pending) > threads:
                yield from pending[0]
                pending.popleft()
        while pending:
            yield from pending[0]
            pending.popleft()
    finally:
        stop()
        atexit.unregister(stop)


def _jobs(
    segments: Iterable[Segment], stream: av.VideoStream, threads: int
) -> Iterator[tuple[Segment, Iterator[Decoded]]]:
    """Each segment with its results, which are decoded by whichever thread iterates over them."""
    # Each decoder keeps a pool of frames that is slow to fill, so a job takes a spare one, and only when it starts.
    spare: defaultdict[int, list[_Decoder]] = defaultdict(list)
    taking = threading.Lock()

    def run(segment: Segment, held: list[_Decoder], count: int, first: bool) -> Iterator[Decoded]:
        with taking:
            if not held and spare[count] and not first:
                held.append(spare[count].pop())
            elif not held:
                # Only the stream's own decoder knows the rotation and the set-up of rarer codecs.
                held.append(_Decoder(stream.codec_context if first else _another_decoder(stream.codec_context), count))
        yield from held[0].decode(segment)
        if segment.closes:
            spare[count].append(held[0])

    for index, segment in enumerate(segments):
        if segment.opens:
            held: list[_Decoder] = []  # shared with the segments that continue this one
            own_threads = threads > 1 and (segment.alone or not segment.closes or _dense(segment, stream))
            count = min(threads + 1, 8) if own_threads else 1
        yield segment, run(segment, held, count, first=not index)


def _dense(segment: Segment, stream: av.VideoStream) -> bool:
    pixels = stream.codec_context.width * stream.codec_context.height * len(segment.packets)
    return segment.size_bytes * 8 > DENSE_BITS_PER_PIXEL * pixels


def _another_decoder(source: av.VideoCodecContext) -> av.VideoCodecContext:
    codec = av.CodecContext.create(source.codec, "r")
    assert isinstance(codec, av.VideoCodecContext)
    codec.extradata, codec.reorder_depth = source.extradata, source.reorder_depth
    codec.colorspace, codec.color_range = source.colorspace, source.color_range
    return codec


class _Channel:
    """A decoding thread and its bounded queue to the reader. Until the reader comes to it, it holds patches."""

    def __init__(self, results: Iterator[Decoded], budget_bytes: int, after: threading.Thread | None) -> None:
        self._free_bytes = budget_bytes
        self._items: deque[tuple[Decoded, Patch | None]] = deque()
        self._changed = threading.Condition()
        self._error: BaseException | None = None
        self._being_read = self._closed = False
        self.thread = threading.Thread(target=self._fill, args=(results, after), name="pegasus-decode", daemon=True)
        self.thread.start()

    def _fill(self, results: Iterator[Decoded], after: threading.Thread | None) -> None:
        last: Picture | None = None
        try:
            if after:
                after.join()
            while not self._closed and (decoded := next(results, None)):
                picture = decoded.picture
                patch = Patch.between(last, picture) if last and picture and not self._being_read else None
                self._put(replace(decoded, picture=None) if patch else decoded, patch)
                last = picture or last
            self.close()
        except BaseException as error:
            self.close(error)

    def _put(self, decoded: Decoded, patch: Patch | None) -> None:
        with self._changed:
            self._free_bytes -= 256 + (patch.size_bytes if patch else 0)
            self._free_bytes -= decoded.picture.box.area * 3 // 2 if decoded.picture else 0
            self._items.append((decoded, patch))
            self._changed.notify()
            self._changed.wait_for(lambda: self._closed or self._has_room())

    def _has_room(self) -> bool:
        return len(self._items) < HANDOVER_PICTURES if self._being_read else self._free_bytes > 0

    def close(self, error: BaseException | None = None) -> None:
        with self._changed:
            self._closed, self._error = True, self._error or error
            self._changed.notify_all()

    def __iter__(self) -> Iterator[Decoded]:
        self._being_read, last = True, None
        while item := self._take():
            decoded, patch = item
            if patch and last:
                decoded = replace(decoded, picture=patch.applied_to(last))
            last = decoded.picture or last
            yield decoded
        if self._error:
            raise self._error

    def _take(self) -> tuple[Decoded, Patch | None] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._items or self._closed)
            if len(self._items) <= HANDOVER_PICTURES // 2:
                self._changed.notify()
            return self._items.popleft() if self._items else None


class _Decoder:
    """Decodes from one clean keyframe to the next."""

    def __init__(self, codec: av.VideoCodecContext, threads: int) -> None:
        codec.options = {"max_pixels": str(MAX_SIDE_PX**2)}
        codec.thread_type, codec.thread_count = "AUTO", threads
        self._codec = codec
        self._reformatter = VideoReformatter()

    def decode(self, segment: Segment) -> Iterator[Decoded]:
        for packet, may_skip in segment.packets + [(None, False)] * segment.closes:
            self._codec.skip_frame = "NONREF" if may_skip else "DEFAULT"
            try:
                frames = self._codec.decode(packet)
            except BROKEN_DATA_ERRORS:
                yield Decoded(None, damaged=True)
                continue
            for frame in frames:
                if frame.pts in segment.repeats and not frame.is_corrupt:
                    continue
                picture, turns = to_picture(frame, self._reformatter), round(frame.rotation / 90) % 4
                yield Decoded(picture, frame.best_effort_timestamp, frame.duration or 0, turns, frame.is_corrupt)
        if segment.closes:
            self._codec.flush_buffers()


def to_picture(frame: av.VideoFrame, reformatter: VideoReformatter) -> Picture:
    layout = frame.format
    # Untagged video follows its size, as players assume.
    untagged = "bt709" if frame.width >= 1280 or frame.height > 576 else "bt601"
    matrix = MATRIX_BY_TAG.get(frame.colorspace, untagged)
    full_range = frame.color_range == ColorRange.JPEG or layout.name.startswith("yuvj")
    if layout.is_rgb or layout.has_palette:
        matrix, full_range = "bt709", False
        frame = reformatter.reformat(
            frame,
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
    elif layout.name not in ("yuv420p", "yuvj420p"):
        levels = ColorRange.JPEG if full_range else ColorRange.MPEG
        frame = reformatter.reformat(frame, format="yuv420p", src_color_range=levels, dst_color_range=levels, threads=1)
    y, cb, cr = (np.from_dlpack(plane) for plane in frame.planes)
    return Picture(y, cb, cr, matrix, full_range)
