"""Things that move without being events. They are painted after labelling, so they cannot leak into it."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from pegasus_train.recorder.screen import Box, Pixels, Slot

CARET_BLINK_S = 0.53


def paint_caret(frame: Pixels, box: Box, since_input_s: float) -> None:
    """A caret shows at once after an input, and blinks from then on."""
    if int(since_input_s / CARET_BLINK_S) % 2 == 0:
        patch = _crop(frame, box)
        np.invert(patch, out=patch)


def paint_slot(frame: Pixels, slot: Slot, covers: Sequence[tuple[Box, float]], time_s: float) -> None:
    target = _crop(frame, slot.box)
    if not target.size:
        return
    background = cv2.add(np.zeros_like(target), (*slot.background, 0))
    picture = background.copy()
    PAINTERS[slot.what](picture, slot, time_s)
    if not covers:
        target[:] = picture
        return
    # The frame already shows the slot's background through the covers, so add the rest, dimmed alike.
    light = np.ones((*target.shape[:2], 1), np.float32)
    left, top = slot.box[:2]
    for (x0, y0, x1, y1), opacity in covers:
        _crop(light, (x0 - left, y0 - top, x1 - left, y1 - top))[:] *= 1 - opacity
    target[:] = np.clip(target + (picture.astype(np.float32) - background) * light, 0, 255)


def _crop(image: np.ndarray, box: Box) -> np.ndarray:
    x0, y0, x1, y1 = (max(0, edge) for edge in box)
    return image[y0:y1, x0:x1]


def _clock(picture: np.ndarray, slot: Slot, time_s: float) -> None:
    minutes, seconds = divmod(int(time_s), 60)
    text = f"{9 + minutes // 60 % 12:02}:{minutes % 60:02}:{seconds:02}"
    height = picture.shape[0]
    origin = (2, round(height * 0.75))
    cv2.putText(picture, text, origin, cv2.FONT_HERSHEY_SIMPLEX, height / 44, slot.ink, 1, cv2.LINE_AA)


def _spinner(picture: np.ndarray, slot: Slot, time_s: float) -> None:
    half = min(picture.shape[:2]) // 2
    radius, thickness = round(half * 0.7), max(2, half // 5)
    angle = time_s * 400 % 360
    cv2.ellipse(picture, (half, half), (radius, radius), angle, 0, 260, slot.ink, thickness, cv2.LINE_AA)


def _chart(picture: np.ndarray, slot: Slot, time_s: float) -> None:
    height, width = picture.shape[:2]
    # Some charts glide and some jump twice a second.
    now_s = time_s if slot.box[0] % 3 else math.floor(time_s * 2) / 2
    x = np.arange(0, width, 3)
    phase = x / 40 + now_s * 1.5
    y = height * (0.5 + 0.2 * np.sin(phase) + 0.12 * np.sin(phase * 2.7) + 0.08 * np.sin(phase * 6.1))
    cv2.polylines(picture, [np.stack([x, y], axis=1).astype(np.int32)], False, slot.ink, 2, cv2.LINE_AA)


def _video(picture: np.ndarray, slot: Slot, time_s: float) -> None:
    """A camera drifting over a landscape of coloured blobs."""
    height, width = picture.shape[:2]
    scene = np.random.default_rng(slot.box).integers(20, 235, (12, 16, 3), np.uint8)
    zoom = 9 / width * (1 + 0.2 * math.sin(time_s * 0.7))
    camera = np.array([[zoom, 0, time_s * 0.9 % 16], [0, zoom, 3 * math.sin(time_s * 0.4)]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    picture[:] = cv2.warpAffine(scene, camera, (width, height), flags=flags, borderMode=cv2.BORDER_WRAP)


def _webcam(picture: np.ndarray, slot: Slot, time_s: float) -> None:
    """A swaying, talking silhouette before a still wall, with sensor noise."""
    height, width = picture.shape[:2]
    picture[:] = np.linspace(170, 90, width).astype(np.uint8)[:, None]
    x = round(width * (0.5 + 0.04 * math.sin(time_s * 1.3) + 0.02 * math.sin(time_s * 3.1)))
    y = round(height * (0.42 + 0.02 * math.sin(time_s * 2.2)))
    mouth = (width // 24, 1 + round(height / 40 * abs(math.sin(time_s * 9))))
    for centre, axes, colour in (
        (((x + width // 2) // 2, height), (width // 3, height // 3), (110, 70, 50)),
        ((x, y), (width // 7, height // 4), (120, 150, 195)),
        ((x, y + height // 9), mouth, (60, 60, 110)),
    ):
        cv2.ellipse(picture, centre, axes, 0, 0, 360, colour, cv2.FILLED, cv2.LINE_AA)
    picture += np.random.default_rng(round(time_s * 1000)).integers(0, 9, (height, width, 1), np.uint8)


PAINTERS: dict[str, Callable[[np.ndarray, Slot, float], None]] = {
    "clock": _clock,
    "spinner": _spinner,
    "chart": _chart,
    "video": _video,
    "webcam": _webcam,
}
