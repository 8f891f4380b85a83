"""Decode segments on several threads and hand their pictures over in order, pixel for pixel as one decoder would."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from pegasus.video.picture import Picture
from pegasus.video.segments import Segment

MAX_SIDE_PX = 16384
READ_AHEAD_BYTES = 192 << 20  # shared by all threads, above a floor for each
MIN_READ_AHEAD_BYTES = 32 << 20
# Above this rate pictures share too few pixels to be read far ahead, so the decoder's own threads do better.
DENSE_BITS_PER_PIXEL = 0.01
MATRIX_BY_TAG = {1: "bt709", 5: "bt601", 6: "bt601", 9: "bt2020"}

Patch = list[tuple[np.ndarray, np.ndarray] | None]  # for each plane: the 8-byte words that changed, and where


@dataclass(frozen=True)
class Decoded:
    """One result of the decoder. There is no picture where a packet could not be decoded."""

    picture: Picture | None
    pts: int | None = None
    duration_ticks: int = 0
    quarter_turns: int = 0  # anticlockwise, still to be applied
    damaged: bool = False


def decode_segments(segments: Iterable[Segment], stream: av.VideoStream, threads: int) -> Iterator[Decoded]:
    """Equal consecutive pictures come as one object, so that later stages can skip them for free."""
    pending: deque[_Channel] = deque()
    budget_bytes = max(READ_AHEAD_BYTES // threads, MIN_READ_AHEAD_BYTES)
    unpacker = _Unpacker()
    previous: Future[None] | None = None
    with ThreadPoolExecutor(threads, thread_name_prefix="pegasus-decode") as pool:
        try:
            for segment in segments:
                if segment.opens:
                    # Only the stream's own decoder knows the rotation and the set-up of rarer codecs.
                    codec = _another_decoder(stream.codec_context) if previous else stream.codec_context
                    own_threads = threads > 1 and (not previous or not segment.closes or _dense(segment, stream))
                    decoder, previous = _Decoder(codec, min(threads + 1, 8) if own_threads else 1), None
                pending.append(_Channel(budget_bytes))
                previous = pool.submit(decoder.run, segment, pending[-1], previous)
                if len(pending) > threads:
                    yield from map(unpacker.unpack, pending[0])
                    pending.popleft()
            while pending:
                yield from map(unpacker.unpack, pending[0])
                pending.popleft()
        finally:
            for channel in pending:
                channel.close()


def _dense(segment: Segment, stream: av.VideoStream) -> bool:
    pixels = stream.codec_context.width * stream.codec_context.height * len(segment.packets)
    return segment.size_bytes * 8 > DENSE_BITS_PER_PIXEL * pixels


def _another_decoder(source: av.VideoCodecContext) -> av.VideoCodecContext:
    codec = av.CodecContext.create(source.codec, "r")
    assert isinstance(codec, av.VideoCodecContext)
    codec.extradata, codec.reorder_depth = source.extradata, source.reorder_depth
    codec.colorspace, codec.color_range = source.colorspace, source.color_range
    return codec


@dataclass(frozen=True)
class _Packed:
    """A result in transit: whole, or as a patch on the picture before it, which on a screen is tiny."""

    decoded: Decoded
    words: list[np.ndarray] | None = None
    patch: Patch | None = None

    @property
    def size_bytes(self) -> int:
        if self.patch is not None:
            return 256 + sum(2 * change[1].nbytes for change in self.patch if change)
        return 256 + (self.decoded.picture.y.size * 3 // 2 if self.decoded.picture else 0)


class _Channel:
    """A queue from one decoding thread to the reader, bounded in bytes."""

    def __init__(self, budget_bytes: int) -> None:
        self._free_bytes = budget_bytes
        self._items: deque[_Packed] = deque()
        self._changed = threading.Condition()
        self._error: BaseException | None = None
        self.closed = False

    @property
    def backlog(self) -> int:
        return len(self._items)

    def put(self, item: _Packed) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._free_bytes > 0 or self.closed)
            self._free_bytes -= item.size_bytes
            self._items.append(item)
            self._changed.notify()

    def close(self, error: BaseException | None = None) -> None:
        with self._changed:
            self.closed, self._error = True, self._error or error
            self._changed.notify_all()

    def __iter__(self) -> Iterator[_Packed]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._items or self.closed)
                if self._error:
                    raise self._error
                if not self._items:
                    return
                item = self._items.popleft()
                self._free_bytes += item.size_bytes
                self._changed.notify()
            yield item


class _Decoder:
    """Decodes from one clean keyframe to the next."""

    def __init__(self, codec: av.VideoCodecContext, threads: int) -> None:
        codec.options = {"max_pixels": str(MAX_SIDE_PX**2)}
        codec.thread_type, codec.thread_count = "AUTO", threads
        self._codec = codec
        self._reformatter = VideoReformatter()
        self._last: tuple[Picture, list[np.ndarray] | None] | None = None

    def run(self, segment: Segment, channel: _Channel, previous: Future[None] | None) -> None:
        try:
            if previous:
                previous.result()
            for packet, may_skip in segment.packets + [(None, False)] * segment.closes:
                if channel.closed:
                    return
                self._codec.skip_frame = "NONREF" if may_skip else "DEFAULT"
                for item in self._decode(packet, channel.backlog):
                    channel.put(item)
            channel.close()
        except BaseException as error:
            channel.close(error)

    def _decode(self, packet: av.Packet | None, backlog: int) -> list[_Packed]:
        try:
            return [self._pack(frame, backlog) for frame in self._codec.decode(packet)]
        except (
            av.InvalidDataError,
            av.error.PatchWelcomeError,
            av.error.PermissionError,
            av.error.ArgumentError,
        ):
            # Decoders report broken data under all of these codes.
            return [_Packed(Decoded(None, damaged=True))]

    def _pack(self, frame: av.VideoFrame, backlog: int) -> _Packed:
        picture = _to_picture(frame, self._reformatter)
        turns = round(frame.rotation / 90) % 4
        decoded = Decoded(picture, frame.best_effort_timestamp, frame.duration or 0, turns, frame.is_corrupt)
        words = _words(picture)
        last, self._last = self._last, (picture, words)
        patch = _difference(last[1], words) if last and last[0].box == picture.box else None
        # A reader that is keeping up takes the picture itself, which saves rebuilding it.
        if patch is None or (backlog < 4 and any(patch)):
            return _Packed(decoded, words)
        return _Packed(replace(decoded, picture=None), patch=patch)


class _Unpacker:
    def __init__(self) -> None:
        self._picture: Picture | None = None
        self._words: list[np.ndarray] | None = None

    def unpack(self, item: _Packed) -> Decoded:
        if item.patch is None:
            if item.decoded.picture:
                self._picture, self._words = item.decoded.picture, item.words
            return item.decoded
        assert self._picture and self._words
        if any(item.patch):
            self._words = [_patched(*pair) for pair in zip(self._words, item.patch, strict=True)]
            y, cb, cr = (
                words.view(np.uint8)[:, : plane.shape[1]]
                for words, plane in zip(self._words, self._picture.planes, strict=True)
            )
            self._picture = replace(self._picture, y=y, cb=cb, cr=cr)
        return replace(item.decoded, picture=self._picture)


def _words(picture: Picture) -> list[np.ndarray] | None:
    """The planes as 8-byte words, the last of each row reaching into the padding that decoders leave."""
    if any(plane.strides[0] % 8 for plane in picture.planes):
        return None
    return [
        np.lib.stride_tricks.as_strided(plane, (len(plane), -(-plane.shape[1] // 8) * 8)).view(np.uint64)
        for plane in picture.planes
    ]


def _difference(before: list[np.ndarray] | None, after: list[np.ndarray] | None) -> Patch | None:
    """None if a patch would not be much smaller than the picture."""
    if before is None or after is None:
        return None
    patch: Patch = []
    for old, new in zip(before, after, strict=True):
        differs = old != new
        count = np.count_nonzero(differs)
        if count > differs.size // 8:
            return None
        where = np.flatnonzero(differs) if count else None
        patch.append(None if where is None else (where, new[np.divmod(where, new.shape[1])]))
    return patch


def _patched(words: np.ndarray, change: tuple[np.ndarray, np.ndarray] | None) -> np.ndarray:
    if change is None:
        return words
    words = words.copy()
    words.ravel()[change[0]] = change[1]
    return words


def _to_picture(frame: av.VideoFrame, reformatter: VideoReformatter) -> Picture:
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
