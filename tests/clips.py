"""Tiny clips that cost the backbone little, and the comparison of token sequences."""

import cv2
import numpy as np

from videos import write_video

SIZE = (320, 192)


def screens(seed=0, changes_s=(1.0, 2.5), seconds=4.0, fps=5, size=SIZE):
    """Yield (time_s, RGB). A labelled button appears at each time of change."""
    rng = np.random.default_rng(seed)
    screen = np.full((size[1], size[0], 3), 240, np.uint8)
    for index in range(round(seconds * fps)):
        if any(round(time_s * fps) == index for time_s in changes_s):
            screen, (x, y) = screen.copy(), rng.integers(0, np.subtract(size, (60, 30))).tolist()
            cv2.rectangle(screen, (x, y), (x + 60, y + 30), rng.integers(0, 160, 3).tolist(), -1)
            cv2.putText(screen, str(rng.integers(1000)), (x + 4, y + 22), 0, 0.7, (255, 255, 255), 2)
        yield index / fps, screen


def write_clip(path, frames=None, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    container_format = "matroska" if path.suffix.lower() == ".mkv" else "mp4"
    with path.open("wb") as file:
        options = {"preset": "medium", "crf": "-1", "qp": "10", "bf": "0", "g": "5"}
        write_video(file, frames or screens(seed), fps=1000, format=container_format, **options)
    return path


def cosines(first, second):
    """Of each token, for sequences that must agree in everything else."""
    for name in ("kind", "time_s", "box", "event"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))
    norms = np.linalg.norm(first.tokens, axis=1) * np.linalg.norm(second.tokens, axis=1)
    return (first.tokens * second.tokens).sum(axis=1) / norms


def assert_same_tokens(first, second):
    assert cosines(first, second).min() >= 0.999


def assert_identical(first, second):
    cosines(first, second)
    np.testing.assert_array_equal(first.tokens, second.tokens)


def files_under(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
