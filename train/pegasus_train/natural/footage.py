"""Generated camera footage with script-labelled boundaries: cuts, fades, and things that come and go.

Its pictures are the public-domain and CC0 photographs inside scikit-image.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import count, islice
from pathlib import Path

import cv2
import numpy as np
import skimage.data

from pegasus.errors import UsageError
from pegasus.video.reader import Video
from pegasus.video.sampling import pictures_at
from pegasus_train.natural.labels import LABELS_SUFFIX, Spans, read_boundaries
from pegasus_train.recorder.recipe import Split, draw_recipe
from pegasus_train.recorder.video import open_video

PHOTOS = {
    "train": ("astronaut", "coffee", "brick", "camera", "coins", "hubble_deep_field", "gravel", "immunohistochemistry"),
    "test": ("chelsea", "rocket", "grass", "retina", "clock"),
}
SIZE, FPS = (640, 360), 15
SHOT_S, FADE_S = (3.0, 7.0), (0.4, 1.2)
type Span = tuple[float, float, str]
type Shot = tuple[Iterator[np.ndarray], float, list[Span]]  # endless BGR frames, its length, and its boundaries


def make_footage(
    folder: Path,
    *,
    split: Split,
    count: int,
    seconds: float,
    seed: int = 0,
    clips: Sequence[Path] = (),
    labels: Path | None = None,
) -> Iterator[Path]:
    """Write spliced videos, skipping those already there.

    With `clips` there are only cuts and fades, and stretches of the clips that avoid their `labels` are mixed in.
    """
    steady_s = {clip: _steady_spans_s(clip, read_boundaries(clip, clip.name, labels) or []) for clip in clips}
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(seed, seed + count):
        video = folder / f"{split}-{number}.mp4"
        if not video.with_suffix(LABELS_SUFFIX).exists():
            rng = np.random.default_rng([number, split == "test"])
            recipe = replace(draw_recipe("web", split, "slow", seconds, number), width=SIZE[0], height=SIZE[1], fps=FPS)
            with open_video(video, recipe) as write:
                spans = _splice(_shots(split, steady_s, rng), seconds, write, rng)
            video.with_suffix(LABELS_SUFFIX).write_text(json.dumps(sorted(spans)))
        yield video


def _splice(
    shots: Iterator[Shot], seconds: float, write: Callable[[np.ndarray], None], rng: np.random.Generator
) -> list[Span]:
    spans: list[Span] = []
    written, old = 0, None
    while written < seconds * FPS:
        new, length_s, inner = next(shots)
        if old:
            join = str(rng.choice(["cut", "cut", "dissolve", "fade"]))
            length = 0 if join == "cut" else round(rng.uniform(*FADE_S) * FPS)
            spans.append((written / FPS, (written + length) / FPS, join))
            for share in np.linspace(0, 1, length + 2)[1:-1]:
                weights = (1 - share, share) if join == "dissolve" else (max(1 - 2 * share, 0), max(2 * share - 1, 0))
                write(cv2.addWeighted(next(old), weights[0], next(new), weights[1], 0))
            spans += [(written / FPS + start_s, written / FPS + end_s, what) for start_s, end_s, what in inner]
            written += length
        else:
            spans += inner
        for frame in islice(new, round(length_s * FPS)):
            write(frame)
            written += 1
        old = new
    return spans


def _shots(split: Split, clips: dict[Path, Spans], rng: np.random.Generator) -> Iterator[Shot]:
    sources: list[str | Path] = [*PHOTOS[split], *clips, *clips]
    source = None
    while True:
        source = (others := [each for each in sources if each != source])[rng.integers(len(others))]
        length_s = rng.uniform(*SHOT_S)
        if isinstance(source, Path):
            first_s, last_s = clips[source][rng.integers(len(clips[source]))]
            length_s = min(length_s, last_s - first_s - FADE_S[1])
            yield _stretch(source, rng.uniform(first_s, last_s - length_s - FADE_S[1])), length_s, []
        elif not clips and rng.random() < 0.4:
            visitor = _photo(str(rng.choice([name for name in PHOTOS[split] if name != source])))
            yield _visited(_filmed(_photo(source), 0, rng), visitor, rng)
        else:
            yield _filmed(_photo(source), rng.choice([0, 0.3, 1, 1]), rng), length_s, []


def _steady_spans_s(clip: Path, boundaries: Spans) -> Spans:
    edges_s = np.array([0, *np.ravel(boundaries), max(frame.time_s for frame in Video(clip))]).reshape(-1, 2)
    spans_s = [
        (first_s, last_s - FADE_S[1]) for first_s, last_s in edges_s if last_s - first_s > SHOT_S[0] + 2 * FADE_S[1]
    ]
    if not spans_s:
        raise UsageError(f"{clip}: it has no steady stretch of {SHOT_S[0] + 2 * FADE_S[1]:g} s")
    return spans_s


def _stretch(clip: Path, start_s: float) -> Iterator[np.ndarray]:
    pictures = pictures_at(clip, start_s + np.arange(2 * SHOT_S[1] * FPS) / FPS)
    return (np.ascontiguousarray(picture.rgb(SIZE)[..., ::-1]) for _, picture in pictures)


@cache
def _photo(name: str) -> np.ndarray:
    pixels = getattr(skimage.data, name)()
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR if pixels.ndim == 2 else cv2.COLOR_RGB2BGR)


def _filmed(photo: np.ndarray, pace: float, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """A camera that pans, zooms and shakes at `pace`, with a sensor's noise and an unsteady exposure."""
    zoom, centre = (
        SIZE[0] / photo.shape[1] * rng.uniform(1.1, 2),
        np.array(photo.shape[1::-1]) * rng.uniform(0.4, 0.6, 2),
    )
    drift, swell, shake = pace * rng.normal(0, 25, 2), pace * rng.normal(0, 0.03), pace * rng.choice([0, 1.5])
    noise = rng.normal(0, rng.choice([1, 3, 7]), (SIZE[1] + 32, SIZE[0], 3)).astype(np.int16)
    for time_s in (index / FPS for index in count()):
        scale = zoom * np.exp(swell * time_s)
        shift = np.divide(SIZE, 2) - centre * scale + drift * time_s + rng.normal(0, shake, 2)
        frame = cv2.warpAffine(photo, np.column_stack([scale * np.eye(2), shift]), SIZE, borderMode=cv2.BORDER_REFLECT)
        grain = noise[rng.integers(32) :][: SIZE[1]]
        yield cv2.addWeighted(frame, 1 + rng.normal(0, 0.004), grain, 1, 0, dtype=cv2.CV_8U)


def _visited(scene: Iterator[np.ndarray], photo: np.ndarray, rng: np.random.Generator) -> Shot:
    """Something walks in from a side, sways where it stops, and walks out."""
    width, height = (np.array(SIZE) * [rng.uniform(0.12, 0.3), rng.uniform(0.4, 0.8)]).astype(int).tolist()
    mask = cv2.ellipse(
        np.zeros((height, width), np.uint8), (width // 2, height // 2), (width // 2, height // 2), 0, 0, 360, 255, -1
    )
    sprite, top = (
        np.dstack([cv2.resize(photo, (width, height), interpolation=cv2.INTER_AREA), mask]),
        rng.integers(SIZE[1] - height),
    )
    times_s = np.cumsum([rng.uniform(*each) for each in ((3.5, 5), (0.8, 1.8), (2.5, 5), (0.8, 1.8), (2.5, 4))])
    (come, go), stop = rng.choice([-width, SIZE[0]], 2), rng.uniform(0.25, 0.6) * SIZE[0]

    def frames() -> Iterator[np.ndarray]:
        for index, frame in enumerate(scene):
            left = np.interp(index / FPS, times_s[:4], [come, stop, stop, go]) + 3 * np.sin(index / 7)
            layer = cv2.warpAffine(sprite, np.array([[1, 0, left], [0, 1, top]]), SIZE)
            yield cv2.copyTo(np.ascontiguousarray(layer[..., :3]), np.ascontiguousarray(layer[..., 3]), frame)

    return frames(), times_s[4] - 1, [(times_s[0], times_s[1], "entry"), (times_s[2], times_s[3], "exit")]
