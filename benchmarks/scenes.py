"""Scripted videos of the shapes that users bring. Nothing in Pegasus was tuned on them."""

import string
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path

import av
import cv2
import numpy as np

ACTION_EVERY_S = 5.5
type Scene = Callable[[int, int, int, np.random.Generator], Iterator[np.ndarray]]


def _fill(panel: np.ndarray, scale: float, rng: np.random.Generator) -> None:
    """Lines of random words, so that no screen repeats."""
    panel[:] = rng.integers(225, 256, 3)
    for y in np.arange(22 * scale, len(panel), 28 * scale):
        words = ("".join(rng.choice(list(string.ascii_lowercase), rng.integers(2, 9))) for _ in range(40))
        cv2.putText(
            panel, " ".join(words), (8, int(y)), cv2.FONT_HERSHEY_SIMPLEX, 0.6 * scale, (40, 40, 40), 1, cv2.LINE_AA
        )


def desktop(width: int, height: int, fps: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Every 5.5 s a panel that reaches into 9 of the 32 cells gets new text."""
    screen, scale = np.empty((height, width, 3), np.uint8), min(width, height) / 1080
    columns, rows = (8, 4) if width > height else (4, 8)
    _fill(screen, scale, rng)
    for index in count():
        if (index / fps - 1) % ACTION_EVERY_S < 0.999 / fps:
            column, row = rng.integers(columns - 2) + 0.25, rng.integers(rows - 2) + 0.25
            xs, ys = (np.array([column, column + 2.5]) * width / columns, np.array([row, row + 2.5]) * height / rows)
            screen = screen.copy()
            _fill(screen[slice(*ys.astype(int)), slice(*xs.astype(int))], scale, rng)
        yield screen


def scrolling(width: int, height: int, fps: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    page = np.empty((2 * height, width, 3), np.uint8)
    _fill(page, 1, rng)
    while True:
        for top in range(0, height, 240 // fps):
            yield page[top : top + height]
        page = np.concatenate([page[height:], page[:height]])
        _fill(page[height:], 1, rng)


def film(width: int, height: int, fps: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Textured shots that pan and zoom, with a cut every 4 s."""
    while True:
        layers = [rng.integers(0, 256, (side, 2 * side, 3), np.uint8) for side in (4, 24, 200)]
        grown = [cv2.resize(layer, (width, height), interpolation=cv2.INTER_CUBIC) for layer in layers]
        shot = np.average(grown, axis=0, weights=(6, 3, 1)).astype(np.uint8)
        for index in range(4 * fps):
            motion = cv2.getRotationMatrix2D((width / 3, height / 2), index / fps, 1.1 + 0.05 * index / fps)
            yield cv2.warpAffine(shot, motion, (width, height), borderMode=cv2.BORDER_REFLECT)


def write(path: Path, scene: Scene, size: tuple[int, int], fps: int, seconds: float, seed: int = 0) -> Path:
    """A file that is already there is kept."""
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    draft, last = path.with_name(f".{path.name}"), None
    with av.open(str(draft), "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=fps, options={"preset": "superfast", "crf": "23", "g": "250"})
        stream.cctx.width, stream.cctx.height = size
        stream.cctx.thread_type = "FRAME"
        for index, pixels in enumerate(islice(scene(*size, fps, np.random.default_rng(seed)), round(fps * seconds))):
            if pixels is not last:
                last, frame = (
                    pixels,
                    av.VideoFrame.from_ndarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420), "yuv420p"),
                )
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return draft.replace(path)
