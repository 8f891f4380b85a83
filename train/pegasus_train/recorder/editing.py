"""Cut labelled recordings together as a tutorial's editor would, with dissolves, zooms and captions."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any

import cv2
import numpy as np

from pegasus.video.sampling import pictures_at
from pegasus_train.evaluation.events_labels import LOG_SUFFIX, Labelled, find_recordings
from pegasus_train.recorder.corpus import drafts_of
from pegasus_train.recorder.programs import load_words
from pegasus_train.recorder.recipe import draw_recipe
from pegasus_train.recorder.screen import Pixels
from pegasus_train.recorder.video import open_video

SIZE, FPS, CRF = (1280, 720), 15, 32
SHOT_S = (6.0, 14.0)
HOLD_S = 0.8  # the picture stands still around each edit, so that no action is under way
SETTLE_S = 0.15
FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_TRIPLEX)
type Row = dict[str, Any]


@dataclass(frozen=True)
class _View:
    """The part of a recording that fills the frame."""

    zoom: float = 1.0
    focus: tuple[float, float] = (0.5, 0.5)  # the point that stays in place, as fractions

    def place(self, x: float, y: float) -> list[float]:
        return [
            (focus + (share - focus) * self.zoom) * side
            for share, focus, side in zip((x, y), self.focus, SIZE, strict=True)
        ]

    def of(self, pixels: Pixels) -> Pixels:
        (left, top), (right, bottom) = self.place(0, 0), self.place(1, 1)
        affine = [[(right - left) / pixels.shape[1], 0, left], [0, (bottom - top) / pixels.shape[0], top]]
        return np.asarray(cv2.warpAffine(pixels, np.array(affine), SIZE, borderMode=cv2.BORDER_REPLICATE), np.uint8)


def make_edited(source: Path, folder: Path, *, count: int, seconds: float, seed: int = 0) -> Iterator[Path]:
    """Write `count` videos with their logs, from the recordings in `source`, skipping those already there."""
    recordings = find_recordings(source)
    for name in (f"edited-{seed + index}" for index in range(count)):
        with drafts_of(folder, name) as drafts:
            if drafts:
                _Editor(recordings, Random(name)).write(seconds, *drafts)
        yield folder / f"{name}.mp4"


class _Editor:
    def __init__(self, recordings: list[Labelled], rng: Random) -> None:
        self._recordings, self._rng = recordings, rng
        self._rows: list[Row] = []
        self._edits: list[Row] = []
        self._count = 0
        self._last: Pixels | None = None
        self._caption, self._caption_due_s = "", 1.0
        self._style = rng.choice(FONTS), rng.uniform(0.7, 1.2), rng.choice((0.0, 0.3, 1.0)), rng.randint(20, 90)

    def write(self, seconds: float, video: Path, meta: Path, log: Path) -> None:
        recipe = replace(
            draw_recipe("web", "train", "fast", seconds, 0), width=SIZE[0], height=SIZE[1], fps=FPS, crf=CRF
        )
        with open_video(video, recipe) as self._write_frame:
            while self._time_s < seconds:
                self._shot(self._rng.choice(self._recordings))
        meta.write_text(json.dumps({"width": SIZE[0], "height": SIZE[1], "edits": self._edits}, indent=1), "utf-8")
        ends = [{"t": time_s, "type": "move", "visible": False} for time_s in (0, self._time_s)]
        log.write_text("".join(json.dumps(row) + "\n" for row in [ends[0], *self._rows, ends[1]]), "utf-8")

    @property
    def _time_s(self) -> float:
        return self._count / FPS

    def _shot(self, recording: Labelled) -> None:
        """A stretch of one recording: whole, then zoomed in, then whole again."""
        rng, log = self._rng, recording.video.with_suffix(LOG_SUFFIX)
        rows = [json.loads(line) for line in log.read_text("utf-8-sig").splitlines() if line.strip()]
        quiet_s = [0.0, *(each.settled_s + SETTLE_S for each in recording.actions if each.type != "move")]
        start_s = rng.choice([each for each in quiet_s if each < quiet_s[-1] - SHOT_S[0]] or quiet_s[:1])
        wanted_s = start_s + np.array([0, 0.4, 0.75, 1]) * rng.uniform(*SHOT_S)
        edges = sorted({round(min(quiet_s, key=lambda each: abs(each - wanted)) * FPS) for wanted in wanted_s})
        pictures = pictures_at(recording.video, np.arange(edges[0], edges[-1] + 1) / FPS)
        frames = (np.ascontiguousarray(picture.rgb()[..., ::-1]) for _, picture in pictures)
        pixels, view = next(frames), _View()
        self._cut_to(view.of(pixels))
        for part, first in enumerate(edges[:-1]):
            own = [row for row in rows if first <= row["t"] * FPS < edges[part + 1]]
            aims = [(row["x"] / pixels.shape[1], row["y"] / pixels.shape[0]) for row in own if row.get("x")]
            wanted_view = _View(rng.uniform(1.2, 1.9), aims[0]) if part == 1 and aims else replace(view, zoom=1.0)
            view = self._zoom(pixels, view, wanted_view)
            self._rows += [_moved(row, self._time_s - (first + 1) / FPS, view, pixels) for row in own]
            for _ in range(edges[part + 1] - first):
                pixels = next(frames)
                self._show(view.of(pixels))

    def _cut_to(self, pixels: Pixels) -> None:
        last = self._last
        if last is not None:
            self._hold(last)
            self._edits.append({"t": self._time_s, "what": "cut"})
            for share in np.linspace(0, 1, self._rng.choice((2, 2, 2, 8, 14)))[1:-1]:
                self._show(np.asarray(cv2.addWeighted(last, 1 - share, pixels, share, 0), np.uint8))
        self._hold(pixels)

    def _zoom(self, pixels: Pixels, old: _View, new: _View) -> _View:
        if old.zoom != new.zoom:
            self._hold(old.of(pixels))
            self._edits.append({"t": self._time_s, "what": "zoom"})
            for share in np.linspace(0, 1, self._rng.choice((2, 6, 10, 16)))[1:]:
                eased = share**2 * (3 - 2 * share)
                self._show(replace(new, zoom=old.zoom + eased * (new.zoom - old.zoom)).of(pixels))
            self._hold(new.of(pixels))
        return new

    def _hold(self, pixels: Pixels) -> None:
        for _ in range(round(self._rng.uniform(0.5, 1.2) * HOLD_S * FPS)):
            self._show(pixels)

    def _show(self, pixels: Pixels) -> None:
        rng, self._last = self._rng, pixels
        if self._time_s >= self._caption_due_s:
            words = rng.choices(load_words(), k=0 if self._caption and rng.random() < 0.4 else rng.randint(3, 8))
            self._caption, self._caption_due_s = " ".join(words).capitalize(), self._time_s + rng.uniform(1.5, 4)
            self._edits.append({"t": self._time_s, "what": "caption"})
        self._write_frame(_captioned(pixels, self._caption, *self._style) if self._caption else pixels)
        self._count += 1


def _captioned(pixels: Pixels, text: str, font: int, size: float, shade: float, margin_px: int) -> Pixels:
    """White letters, on a dark band or, if `shade` is 1, with an outline."""
    (width, height), _ = cv2.getTextSize(text, font, size, 2)
    x, y, frame = max((SIZE[0] - width) // 2, 10), SIZE[1] - margin_px, pixels.copy()
    band = frame[y - height - 10 : y + 14, x - 10 : x + width + 10]
    band[:] = band * shade
    for dx, dy, level in ((-2, -2, 0), (2, -2, 0), (-2, 2, 0), (2, 2, 0), (0, 0, 255)):
        cv2.putText(frame, text, (x + dx, y + dy), font, size, (level,) * 3, 2, cv2.LINE_AA)
    return frame


def _moved(row: Row, shift_s: float, view: _View, pixels: Pixels) -> Row:
    """The row on the edited video's clock and frame. What the zoom leaves out is no longer visible."""

    def place(x: float, y: float) -> list[int]:
        return [round(value) for value in view.place(x / pixels.shape[1], y / pixels.shape[0])]

    moved: Row = {name: row[name] for name in ("type", "text", "key", "dy", "visible") if name in row}
    for name in ("t", "t_end", "t_first_change", "t_last_change"):
        if row.get(name) is not None:
            moved[name] = round(row[name] + shift_s, 3)
    for x, y in (("x", "y"), ("x_end", "y_end")):
        if row.get(x) is not None:
            moved[x], moved[y] = place(row[x], row[y])
    if row.get("box"):
        (left, top), (right, bottom) = place(*row["box"][:2]), place(*row["box"][2:])
        moved["visible"] = right > 0 and bottom > 0 and left < SIZE[0] and top < SIZE[1]
    return moved
