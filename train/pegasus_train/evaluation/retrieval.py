"""Whether what a store holds for a moment picks that screen out of a gallery made afresh from the video."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from pegasus.recording import Recording
from pegasus.store.sequence import Sequence
from pegasus.store.tables import TOKEN_ROWS, named
from pegasus.tokens.cache import IN_EVENT
from pegasus.tokens.model import Model
from pegasus.tokens.steps import TOKEN_WIDTH
from pegasus.video import Picture
from pegasus.video.sampling import pictures_at
from pegasus_train.evaluation.screens import embed_screens, random_model, write_degraded_copy

# Two screens are distinct if any pixel differs by this much at this size, whatever the backbone is shown.
DISTINCT_SIZE, DISTINCT_LEVELS = (480, 270), 24
SMALL_ACTION_SHARE = 0.002  # of the screen's area
BUDGET_SHARES = (0.1, 0.14, 0.2, 0.3, 0.45, 0.7, 1.0)  # of the full layout's tokens
BYTES_PER_TOKEN = 2 * TOKEN_WIDTH


class Gallery:
    """Tells whether a screen is distinct from all those admitted before."""

    def __init__(self) -> None:
        self._thumbnails: list[np.ndarray] = []

    def __len__(self) -> int:
        return len(self._thumbnails)

    def admit(self, picture: Picture) -> bool:
        new = picture.rgb(DISTINCT_SIZE)
        distinct = all(cv2.norm(new, old, cv2.NORM_INF) >= DISTINCT_LEVELS for old in reversed(self._thumbnails))
        self._thumbnails += [new] * distinct
        return distinct


@dataclass
class _Screens:
    """Each list has a (cells, width) array for every screen of the gallery."""

    views: dict[str, list[np.ndarray]] = field(default_factory=lambda: defaultdict(list))
    gallery: Gallery = field(default_factory=Gallery)
    small_action: list[bool] = field(default_factory=list)
    budget_tokens: dict[float, int] = field(default_factory=lambda: defaultdict(int))
    full_tokens: int = 0
    duration_s: float = 0.0


def score_retrieval(
    recordings: list[tuple[Recording, Path]], model: Model, gallery_size: int, scratch: Path, baselines: bool = True
) -> dict[str, Any]:
    """The gallery takes consecutive events, so that many of its screens differ by one small action."""
    control = random_model(model, scratch / "random") if baselines else None
    screens = _Screens()
    for recording, video in recordings:
        if len(screens.gallery) < gallery_size and recording.events:
            _add_recording(screens, recording, video, gallery_size, model, control, scratch / "copy.mp4")
    if not screens.gallery:
        return {"retrieval_top1": None}
    views = screens.views
    hits, small = top1(views["store"], views["gallery"]), np.array(screens.small_action)
    scores: dict[str, Any] = {
        "retrieval_top1": hits.mean(),
        "retrieval_gallery": len(hits),
        "retrieval_small_actions": int(small.sum()),
        "retrieval_top1_small_actions": hits[small].mean() if small.any() else None,
        "retrieval_top1_degraded": top1(views["store"], views["degraded"]).mean(),
    }
    if control:
        control.close()
        scores["retrieval_top1_degraded_random_weights"] = top1(views["random"], views["random degraded"]).mean()
        scores |= {
            f"retrieval_top1_{name}": top1(views[name], views["gallery"]).mean()
            for name in ("uniform_same_budget", "uniform_1fps")
        }
    full_tokens, hours = screens.full_tokens, screens.duration_s / 3600
    scores["budgets"] = [
        {
            "share_of_full": share,
            "budget_per_hour": round(share * full_tokens / hours),
            "bytes_per_hour": round(screens.budget_tokens[share] * BYTES_PER_TOKEN / hours),
            "retrieval_top1": top1(views[f"budget {share}"], views["gallery"]).mean(),
        }
        for share in BUDGET_SHARES
    ]
    return scores


def top1(queries: list[np.ndarray], gallery: list[np.ndarray]) -> np.ndarray:
    """Whether each query is strictly nearest its own screen, by the mean cosine of cells in the same place."""
    hits = np.zeros(len(queries), bool)
    for shape in {screen.shape for screen in gallery}:
        rows = [row for row, screen in enumerate(gallery) if screen.shape == shape]
        asked, held = (_unit_cells(np.stack([screens[row] for row in rows])) for screens in (queries, gallery))
        similarity = asked @ held.T
        hits[rows] = (similarity >= similarity.diagonal()[:, None]).sum(axis=1) == 1
    return hits


def _unit_cells(screens: np.ndarray) -> np.ndarray:
    cells = screens.astype(np.float64)
    return (cells / np.maximum(np.linalg.norm(cells, axis=2, keepdims=True), 1e-9)).reshape(len(cells), -1)


def _add_recording(
    screens: _Screens,
    recording: Recording,
    video: Path,
    gallery_size: int,
    model: Model,
    control: Model | None,
    copy: Path,
) -> None:
    grid, events = recording.store.grid, recording.events[: 2 * gallery_size]
    # Uniform sampling is given its first frame at or after the moment, which is the first to show the result.
    periods_s = {
        "uniform_1fps": 1.0,
        "uniform_same_budget": recording.duration_s * len(grid) / recording.record.counts.tokens_full,
    }
    sampled_s = {
        name: [math.ceil(event.after_s / period_s) * period_s for event in events]
        for name, period_s in periods_s.items()
        if control
    }
    moments_s = [event.after_s for event in events]
    images, chosen = {}, []
    for time_s, picture in pictures_at(
        video, [*moments_s, *(time_s for each in sampled_s.values() for time_s in each)]
    ):
        images[time_s] = grid.images(picture)
        if time_s in moments_s and len(screens.gallery) < gallery_size and screens.gallery.admit(picture):
            chosen.append(moments_s.index(time_s))
    if not chosen:
        return
    write_degraded_copy(video, copy, moments_s[chosen[-1]])
    clean = [images[moments_s[index]] for index in chosen]
    degraded = [grid.images(picture) for _, picture in pictures_at(copy, (moments_s[index] for index in chosen))]
    assert model.heads
    projection = model.heads.projection.weight.numpy().T
    views = {
        "gallery": embed_screens(model, clean) @ projection,
        "degraded": embed_screens(model, degraded) @ projection,
    }
    for name, times_s in sampled_s.items():
        views[name] = embed_screens(model, [images[times_s[index]] for index in chosen], IN_EVENT) @ projection
    if control:
        views["random"] = embed_screens(control, clean, IN_EVENT)
        views["random degraded"] = embed_screens(control, degraded)
    views["store"] = _stored_grids(recording, chosen)
    for share in BUDGET_SHARES:
        budget = max(1, round(share * recording.record.counts.tokens_full))
        sequence = recording.sequence("compact", max_tokens=budget)
        views[f"budget {share}"] = _latest_cells(sequence, chosen)
        screens.budget_tokens[share] += len(sequence)
    for name, view in views.items():
        screens.views[name] += list(view.astype(np.float16))
    areas = [sum(box.area for box in events[index].boxes) / grid.frame.area for index in chosen]
    screens.small_action += [area < SMALL_ACTION_SHARE for area in areas]
    screens.full_tokens += recording.record.counts.tokens_full
    screens.duration_s += recording.duration_s


def _stored_grids(recording: Recording, events: list[int]) -> np.ndarray:
    store = recording.store
    steps = np.flatnonzero(named(store.read("steps"))["event"] >= 0)[events]
    return store.read("tokens")[store.read("rows")[steps, TOKEN_ROWS, : len(store.grid)]]


def _latest_cells(sequence: Sequence, events: list[int]) -> np.ndarray:
    """What a reader of the sequence knows of each cell after each of `events`; zeros where it knows nothing."""
    cells = np.zeros((len(events), len(sequence.grid), TOKEN_WIDTH), np.float32)
    for row in np.flatnonzero(sequence.kind == "grid"):
        cells[np.searchsorted(events, sequence.event[row]) :, sequence.slot[row]] = sequence.tokens[row]
    return cells
