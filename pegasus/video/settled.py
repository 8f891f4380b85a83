"""The pixel layer: a raw H.264 stream of settled frames alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import ColorRange, VideoReformatter

from pegasus.video.decode import MATRIX_BY_TAG, MAX_SIDE_PX, to_picture
from pegasus.video.picture import Picture

QUANTISER = 21
KEY_EVERY_PICTURES = 128  # the most that must be decoded to reach any one


@dataclass(frozen=True)
class SettledPackets:
    """One packet for each picture of a step."""

    packets: tuple[bytes, ...]
    is_key: bool  # decoding can start at the first


class SettledWriter:
    def __init__(self) -> None:
        self._codec: av.VideoCodecContext | None = None
        self._count = 0
        self._next_key = 0

    def add(self, pictures: list[Picture]) -> SettledPackets:
        codec = self._codec = self._codec or _open_encoder(to_av_frame(pictures[0]))
        is_key = self._count >= self._next_key
        if is_key:
            self._next_key = self._count + KEY_EVERY_PICTURES
        packets = []
        for index, picture in enumerate(pictures):
            frame = to_av_frame(picture)
            frame.pts, frame.pict_type = self._count, PictureType.I if is_key and not index else PictureType.NONE
            packets.append(b"".join(bytes(packet) for packet in codec.encode(frame)))
            self._count += 1
        return SettledPackets(tuple(packets), is_key)


def to_av_frame(picture: Picture) -> av.VideoFrame:
    """An odd width or height is padded by a pixel."""
    luma = np.pad(picture.y, [(0, side % 2) for side in picture.y.shape], mode="edge")
    planes = np.concatenate([plane.ravel() for plane in (luma, picture.cb, picture.cr)])
    frame = av.VideoFrame.from_ndarray(planes.reshape(-1, luma.shape[1]), format="yuv420p")
    frame.colorspace = next(tag for tag, matrix in MATRIX_BY_TAG.items() if matrix == picture.matrix)
    frame.color_range = ColorRange.JPEG if picture.full_range else ColorRange.MPEG
    return frame


def _open_encoder(first: av.VideoFrame) -> av.VideoCodecContext:
    codec = av.CodecContext.create("libx264", "w")
    assert isinstance(codec, av.VideoCodecContext)
    codec.width, codec.height, codec.colorspace, codec.color_range = (
        first.width,
        first.height,
        first.colorspace,
        first.color_range,
    )
    codec.pix_fmt, codec.time_base, codec.thread_count = "yuv420p", Fraction(1), 1
    # With no look-ahead each picture's packet comes at once, so it can be committed with its step.
    tuning = {"preset": "fast", "tune": "psnr,zerolatency", "qp": str(QUANTISER), "forced-idr": "1"}
    codec.options = {**tuning, "x264-params": "keyint=infinite:scenecut=0:ref=6:ipratio=1"}
    return codec


def decode_settled(packets: Iterable[bytes]) -> Iterator[Picture]:
    """The picture of each packet, from a key packet on. An odd width or height comes back one pixel larger."""
    codec = av.CodecContext.create("h264", "r")
    assert isinstance(codec, av.VideoCodecContext)
    codec.options = {"max_pixels": str(MAX_SIDE_PX**2)}
    reformatter = VideoReformatter()
    for packet in chain(map(av.Packet, packets), [None]):
        yield from (to_picture(frame, reformatter) for frame in codec.decode(packet))
