"""Pointer images, and painting them on a frame."""

from functools import cache

import cv2
import numpy as np

from pegasus_train.recorder.gestures import Point
from pegasus_train.recorder.screen import Pixels, Sprite

# Outlines on a grid 20 units high, as x, y pairs relative to the pixel that points.
OUTLINES = {
    "arrow": "0,0 0,17 4,13 7,20 10,19 7,12 12,12",
    "hand": "-1,0 2,0 2,7 11,9 11,15 9,20 0,20 -6,12 -4,10 -1,12",
    "beam": "-4,-9 4,-9 4,-7 1,-7 1,7 4,7 4,9 -4,9 -4,7 -1,7 -1,-7 -4,-7",
}
SUPERSAMPLING = 4


@cache
def draw_sprite(shape: str, size_px: int, dark: bool) -> Sprite:
    outline = np.array([pair.split(",") for pair in OUTLINES[shape].split()], float) * size_px / 20
    hot_x, hot_y = (np.ceil(-outline.min(axis=0)) + 2).astype(int).tolist()
    outline += (hot_x, hot_y)
    width, height = (np.ceil(outline.max(axis=0)) + 3).astype(int).tolist()
    canvas = np.zeros((height * SUPERSAMPLING, width * SUPERSAMPLING, 4), np.uint8)
    polygon = [(outline * SUPERSAMPLING).astype(np.int32)]
    white, black = (255, 255, 255, 255), (0, 0, 0, 255)
    cv2.polylines(canvas, polygon, True, white if dark else black, SUPERSAMPLING * max(2, size_px // 12))
    cv2.fillPoly(canvas, polygon, black if dark else white)
    pixels = cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA)
    return Sprite(pixels.astype(np.uint8), hot_x, hot_y)


def paint_pointer(frame: Pixels, sprite: Sprite, point: Point) -> None:
    left, top = point[0] - sprite.hot_x, point[1] - sprite.hot_y
    visible = sprite.pixels[max(0, -top) :, max(0, -left) :]
    target = frame[max(0, top) :, max(0, left) :][: visible.shape[0], : visible.shape[1]]
    visible = visible[: target.shape[0], : target.shape[1]]
    target[:] = np.minimum(visible[..., :3] + target * (1 - visible[..., 3:] / 255), 255)
