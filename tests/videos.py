"""Draw small screen recordings and write them as real video files."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

SHARED = Path(__file__).resolve().parents[2] / "shared"
TICKS_PER_S = 1000
ENCODER_OPTIONS = {
    "libx264": {"preset": "veryfast", "crf": "23"},
    "libx265": {"preset": "ultrafast", "crf": "20", "x265-params": "log-level=none"},
    "libsvtav1": {"preset": "12", "crf": "25"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "crf": "20", "b": "0"},
}
ARROW = np.array([(0, 0), (0, 16), (4, 12), (7, 19), (10, 18), (7, 11), (12, 11)])
I_BEAM = np.array(
    [(3, 8), (1, 8), (1, -8), (3, -8), (3, -9), (-3, -9), (-3, -8), (-1, -8), (-1, 8), (-3, 8), (-3, 9), (3, 9)]
)


def write_video(path, frames, *, fps=30, codec="libx264", pix_fmt="yuv420p", format=None, prepare=None, **options):
    """Write (time_s, RGB) pairs to a path or file object. `prepare(container, stream)` runs before the first frame."""
    with av.open(str(path) if isinstance(path, Path) else path, "w", format=format) as container:
        stream = container.add_stream(codec, rate=fps, options=ENCODER_OPTIONS.get(codec, {}) | options)
        stream.codec_context.time_base = tick = Fraction(1, TICKS_PER_S)
        stream.codec_context.pix_fmt = pix_fmt
        for index, (time_s, rgb) in enumerate(frames):
            if not index:
                stream.codec_context.height, stream.codec_context.width = rgb.shape[:2]
                if prepare:
                    prepare(container, stream)
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
            frame.pts, frame.time_base = round(time_s * TICKS_PER_S), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def film(draw, seconds, fps=30):
    """The (time_s, RGB) pairs of `draw(time_s)`."""
    return ((index / fps, draw(index / fps)) for index in range(round(seconds * fps)))


def flat(colour, size=(64, 48)):
    return np.full((size[1], size[0], 3), colour, np.uint8)


def page(dark=False, size=(640, 360)):
    """A window with a title bar and a column of text, which gives the codec something to get wrong."""
    image = flat(32 if dark else 245, size)
    fill(image, (0, 0, size[0], 24), (60, 70, 110))
    write(image, "File   Edit   View   Window   Help", 8, 17, 255)
    for row in range(8):
        write(image, f"Setting number {row * 37} of the list", 16, 60 + 26 * row, 200 if dark else 30)
    return image


def fill(image, box, colour):
    image[box[1] : box[3], box[0] : box[2]] = colour


def write(image, text, x, y, grey=30):
    """Draw text in 9 px cells, with its baseline at `y`."""
    for index, letter in enumerate(text):
        cv2.putText(image, letter, (x + 9 * index, y), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (grey,) * 3, 1, cv2.LINE_AA)


def pointer(image, tip, shape=ARROW, scale=1):
    corners = [(shape * scale + tip).round().astype(np.int32)]
    cv2.polylines(image, corners, True, (255, 255, 255), 3)
    cv2.fillPoly(image, corners, (0, 0, 0))


def glide(time_s, *stops):
    """Where a pointer is that passes through the (time_s, x, y) stops."""
    times_s, xs, ys = zip(*stops, strict=True)
    return round(np.interp(time_s, times_s, xs)), round(np.interp(time_s, times_s, ys))


def footage(time_s, size, seed=0):
    """A soft picture that never stops drifting, like a film."""
    phases = np.random.default_rng(seed).uniform(0, 2 * np.pi, (9, 16, 3))
    return cv2.resize((128 + 90 * np.sin(phases + 3 * time_s)).astype(np.uint8), size, interpolation=cv2.INTER_CUBIC)
