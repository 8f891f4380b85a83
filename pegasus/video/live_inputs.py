"""What a live source's name stands for, and how to open it."""

import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import av

from pegasus.errors import UsageError, VideoError
from pegasus.video.decode import MAX_SIDE_PX
from pegasus.video.reader import FORMATS

STREAM_FORMATS = f"{FORMATS},live_flv,rtsp,rtp,hls,mpjpeg,mjpeg"
NETWORK_PROTOCOLS = "http,https,tcp,tls,udp,rtp,srtp,rtmp,rtmps,srt,crypto"
SILENCE_S = 5.0  # a stream that sends nothing for this long has dropped
SCREEN_FPS = 15
DEVICES = {
    "linux": {"screen": "x11grab", "camera": "v4l2"},
    "darwin": {"screen": "avfoundation", "camera": "avfoundation"},
    "win32": {"screen": "gdigrab", "camera": "dshow"},
}
FFMPEG_PIPE = "ffmpeg -f {} -i {} -f nut -c:v rawvideo - | pegasus watch -"


@dataclass(frozen=True)
class LiveInput:
    name: str  # for messages: a URL's password and query are left out
    kind: Literal["file", "pipe", "stream", "device"]
    address: str = field(repr=False)
    format: str | None = None

    @classmethod
    def named(cls, source: str | os.PathLike[str]) -> LiveInput:
        """A file, a named pipe, `-`, a URL, `screen[:DISPLAY]` or `camera[:NUMBER_OR_NAME]`."""
        text = os.fspath(source)
        if text == "-":
            return cls("standard input", "pipe", "pipe:0")
        if re.fullmatch(r"/dev/video\d+", text):
            return _device("camera", text, text)
        if Path(text).exists():
            return cls(text, "file" if Path(text).is_file() else "pipe", f"file:{text}")
        if named := re.fullmatch(r"(screen|camera)(?::(.+))?", text):
            return _device(named[1], named[2], text)
        if named := re.match(r"([a-z]+)://(?:[^/?#]*@)?([^?#]*)", text):
            if named[1] not in [*NETWORK_PROTOCOLS.split(","), "rtsp", "rtsps"]:
                raise UsageError(f"{named[1]}://{named[2]}: streams can be read over RTSP and {NETWORK_PROTOCOLS}")
            return cls(f"{named[1]}://{named[2]}", "stream", text)
        raise VideoError(f"{text}: no such file")

    def open(self) -> av.container.InputContainer:
        options = {"max_pixels": str(MAX_SIDE_PX**2)}
        if self.kind == "device":
            options |= {"framerate": str(SCREEN_FPS)} if self.name.startswith("screen") else {}
        elif self.kind == "stream":
            options |= {
                "format_whitelist": STREAM_FORMATS,
                "protocol_whitelist": NETWORK_PROTOCOLS,
                "rtsp_transport": "tcp",
            }
        else:
            options |= {"format_whitelist": FORMATS, "protocol_whitelist": "file,pipe"}
        if self.kind != "file":
            options |= {
                "analyzeduration": "500000",
                "fpsprobesize": "0",
            }  # in microseconds; the default is five seconds
        timeout_s = (2 * SILENCE_S, SILENCE_S) if self.kind == "stream" else None
        try:
            return av.open(self.address, format=self.format, options=options, timeout=timeout_s)
        except av.FFmpegError as error:
            raise VideoError(f"{self.name}: cannot be opened as a video: {error.strerror}") from None


def _device(what: str, which: str | None, name: str) -> LiveInput:
    format = DEVICES.get(sys.platform, DEVICES["linux"])[what]
    if format == "x11grab":
        address = which or os.environ.get("DISPLAY", ":0")
        address = f":{address}" if address.isdigit() else address
    elif format == "v4l2":
        address = which if which and not which.isdigit() else f"/dev/video{which or 0}"
    elif format == "avfoundation":
        address = f"Capture screen {which or 0}" if what == "screen" else which or "0"
    else:
        address = "desktop" if what == "screen" else f"video={which}"
    try:
        av.ContainerFormat(format, "r")
    except ValueError:
        raise UsageError(f"{name}: this PyAV lacks {format}; use: {FFMPEG_PIPE.format(format, address)}") from None
    return LiveInput(name, "device", address, format)
