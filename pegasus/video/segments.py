"""Cut a packet stream into segments that decode on their own, and mark the packets worth skipping."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

import av
import numpy as np

# A stretch with no clean keyframe is handed over in pieces, so that read-ahead stays bounded.
MAX_PIECE_BYTES = 8 << 20
MAX_PIECE_PACKETS = 1200
MIN_SEGMENT_PACKETS = 60  # starting a decoder costs a few frames' time
MAX_REORDER_PACKETS = 16
NEAR_S = 0.3  # longer than the frames that are skipped as repeats can last

# A frame that no other frame depends on is skipped when a decoded one follows within this time.
IDLE_SKIP_S = 0.045
BUSY_SKIP_S = 0.02
IDLE_BITS_PER_PIXEL = 0.003

# Frames whose packets are as small as any nearby repeat the picture. They are passed on only this often,
STILL_EVERY_S = 0.25
STILL_MARGIN_S = 0.07  # and when this close to one that does not.
STILL_WINDOW_PACKETS = 45

KEYFRAMES_ALWAYS_CLEAN = {"vp8", "vp9"}
# For each codec: the shift and mask that give a NAL unit's type, its IDR types and its sequence header type.
NAL_TYPES = {"h264": (0, 0x1F, {5}, 7), "hevc": (1, 0x3F, {19, 20}, 33)}


@dataclass
class Segment:
    """Packets in decoding order, each with whether it may be skipped if nothing depends on it."""

    opens: bool  # it needs nothing from the segment before
    closes: bool = True  # the segment after needs nothing from it
    alone: bool = False  # it is the whole stream
    packets: list[tuple[av.Packet, bool]] = field(default_factory=list)
    size_bytes: int = 0
    repeats: set[int] = field(default_factory=set)  # the timestamps of frames that need not be looked at


type Filter = Callable[[Iterable[Segment]], Iterator[Segment]]


def split_segments(
    packets: Iterable[av.Packet], stream: av.VideoStream, skip_idle: bool, keep: Filter = iter
) -> Iterator[Segment]:
    idleness = _Idleness(stream) if skip_idle else None
    for segment in keep(_split(packets, _CleanKeyframes(stream), idleness)):
        segment.repeats = idleness.repeats(segment) if idleness else set()
        yield segment


def segments_near(
    segments: Iterable[Segment], is_wanted: Callable[[float, float], bool], time_of: Callable[[int], float | None]
) -> Iterator[Segment]:
    """Those whose span of time is wanted. Once timestamps are missing or run backwards, all the rest."""
    remaining = iter(segments)
    held = next(remaining)
    for following in remaining:
        stamps, next_stamps = (
            [packet.pts for packet, _ in each.packets if packet.pts is not None] for each in (held, following)
        )
        stamped = len(stamps) + len(next_stamps) == len(held.packets) + len(following.packets)
        if not (stamped and held.closes and _only_reordered(stamps) and max(stamps) < min(next_stamps)):
            yield from chain([held, following], remaining)
            return
        start_s, end_s = time_of(min(stamps)), time_of(min(next_stamps))
        if start_s is None or end_s is None or is_wanted(start_s - NEAR_S, end_s + NEAR_S):
            yield held
        held = following
    yield held


def _only_reordered(stamps: list[int]) -> bool:
    """Whether each is within a decoder's reach of its place in time, as those after a new part's clock are not."""
    places = np.argsort(stamps, kind="stable")
    return len(set(stamps)) == len(stamps) and bool(
        np.abs(places - np.arange(len(stamps))).max() <= MAX_REORDER_PACKETS
    )


def _split(packets: Iterable[av.Packet], keyframes: _CleanKeyframes, idleness: _Idleness | None) -> Iterator[Segment]:
    segment = Segment(opens=True, alone=True)
    for packet in packets:
        cut = keyframes.is_clean(packet) and len(segment.packets) >= MIN_SEGMENT_PACKETS
        if cut or segment.size_bytes > MAX_PIECE_BYTES or len(segment.packets) >= MAX_PIECE_PACKETS:
            segment.closes, segment.alone = cut, False
            yield segment
            segment = Segment(opens=cut)
        segment.packets.append((packet, idleness is not None and idleness.may_skip(packet)))
        segment.size_bytes += packet.size
    yield segment


class _CleanKeyframes:
    """Finds keyframes at which a new decoder gives the same pixels. Containers flag weaker ones too."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._codec = stream.codec_context.name
        extradata = stream.codec_context.extradata or b""
        self._length_prefixed = extradata[:1] == b"\x01"
        self._headers_replaced = False

    def is_clean(self, packet: av.Packet) -> bool:
        if not packet.is_keyframe or self._codec not in NAL_TYPES:
            return packet.is_keyframe and self._codec in KEYFRAMES_ALWAYS_CLEAN
        shift, mask, idr_types, header_type = NAL_TYPES[self._codec]
        types = {first_byte >> shift & mask for first_byte in self._nal_first_bytes(bytes(packet))}
        has_headers = header_type in types or packet.has_sidedata("new_extradata")
        self._headers_replaced |= has_headers
        return bool(types & idr_types) and (has_headers or not self._headers_replaced)

    def _nal_first_bytes(self, data: bytes) -> Iterator[int]:
        if not self._length_prefixed:
            yield from (match[1][0] for match in re.finditer(rb"\x00\x00\x01(.)", data, re.DOTALL))
            return
        position = 0
        while position + 4 < len(data):
            yield data[position + 4]
            position += 4 + int.from_bytes(data[position : position + 4])


class _Idleness:
    """Reads from packet sizes whether anything much is happening."""

    def __init__(self, stream: av.VideoStream) -> None:
        codec = stream.codec_context
        self._idle_bytes = max(200, codec.width * codec.height * IDLE_BITS_PER_PIXEL / 8)
        self._tick_s = float(stream.time_base or 0)
        self._recent: deque[tuple[int, int]] = deque(maxlen=16)

    def may_skip(self, packet: av.Packet) -> bool:
        pts, size = packet.pts, packet.size
        if pts is None:
            return False
        # Packets that were sent earlier but are shown later hold the change that this one leads up to.
        later = min((sent for sent in self._recent if sent[0] > pts), default=None)
        self._recent.append((pts, size))
        if later is None:
            return False
        idle = max(size, later[1]) < self._idle_bytes
        return (later[0] - pts) * self._tick_s < (IDLE_SKIP_S if idle else BUSY_SKIP_S)

    def repeats(self, segment: Segment) -> set[int]:
        sent = [(packet.pts, packet.size, skipped) for packet, skipped in segment.packets if packet.pts is not None]
        if len(sent) < STILL_WINDOW_PACKETS or len({pts for pts, _, _ in sent}) < len(segment.packets):
            return set()
        pts, sizes, skipped = np.array(sent).T
        wanted = self._wanted(pts * self._tick_s, sizes)
        repeats, kept_s = set(), -np.inf
        for stamp, is_wanted in sorted(zip(pts[skipped == 0].tolist(), wanted[skipped == 0].tolist(), strict=True)):
            if is_wanted or stamp * self._tick_s - kept_s >= STILL_EVERY_S:
                kept_s = stamp * self._tick_s
            else:
                repeats.add(stamp)
        return repeats

    def _wanted(self, times_s: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """For packets in decoding order: whether each may show something new, or is close to one that may."""
        padded = np.pad(sizes, STILL_WINDOW_PACKETS // 2, "edge")
        floors = np.lib.stride_tricks.sliding_window_view(padded, STILL_WINDOW_PACKETS).min(axis=1)
        large = sizes > np.minimum(1.05 * floors + 4, self._idle_bytes)
        # A tiny packet can copy a change from a large one that was sent before it and is shown after it.
        news = times_s <= np.maximum.accumulate(np.where(large, times_s, -np.inf))
        # A frame that stays on screen for long is wanted too, as are the ends, beyond which nothing is known.
        shown_s = np.sort(times_s)
        lasting = np.diff(shown_s, append=np.inf) > STILL_MARGIN_S + IDLE_SKIP_S
        news_s = np.sort(np.concatenate([times_s[news], shown_s[lasting], shown_s[:1]]))
        return np.searchsorted(news_s, times_s - STILL_MARGIN_S) < np.searchsorted(news_s, times_s + STILL_MARGIN_S)
