"""Cut a packet stream into segments that decode on their own, and mark the packets worth skipping."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import av

# A stretch with no clean keyframe is handed over in pieces, so that read-ahead stays bounded.
MAX_PIECE_BYTES = 8 << 20
MAX_PIECE_PACKETS = 1200
MIN_SEGMENT_PACKETS = 60  # starting a decoder costs a few frames' time

# A frame that no other frame depends on is skipped when a decoded one follows within this time.
IDLE_SKIP_S = 0.045
BUSY_SKIP_S = 0.02
IDLE_BITS_PER_PIXEL = 0.003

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


def split_segments(packets: Iterable[av.Packet], stream: av.VideoStream, skip_idle: bool) -> Iterator[Segment]:
    keyframes, idleness = _CleanKeyframes(stream), _Idleness(stream)
    segment = Segment(opens=True, alone=True)
    for packet in packets:
        cut = keyframes.is_clean(packet) and len(segment.packets) >= MIN_SEGMENT_PACKETS
        if cut or segment.size_bytes > MAX_PIECE_BYTES or len(segment.packets) >= MAX_PIECE_PACKETS:
            segment.closes, segment.alone = cut, False
            yield segment
            segment = Segment(opens=cut)
        segment.packets.append((packet, skip_idle and idleness.may_skip(packet)))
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
