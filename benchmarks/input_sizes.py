"""What the backbone's input sizes cost and keep, on labelled recordings: python benchmarks/input_sizes.py DIR

Scores are of the backbone's own embeddings, so that no size needs heads. Retrieval is against a gallery from a 720p
CRF 32 copy. The probe reads each event's action from its mean changed cell and its first region's two states.
"""

import argparse
import json
import random
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import pegasus
from pegasus.geometry import Box
from pegasus.tokens.cache import ELSEWHERE, IN_EVENT, ImageCache
from pegasus.tokens.grid import Grid
from pegasus.tokens.steps import box_array
from pegasus.video.sampling import pictures_at
from pegasus_train.evaluation.events_labels import find_recordings, match_events
from pegasus_train.evaluation.paired import paired_difference
from pegasus_train.evaluation.retrieval import Gallery, top1
from pegasus_train.evaluation.screens import embed_screens, write_degraded_copy
from pegasus_train.evaluation.summaries import application_of, probe_hits

DEFAULT, NATIVE_PX = pegasus.TokenSettings(), 224
type Arrays = dict[str, np.ndarray]


def grid_at(frame: Box, cell_px: int) -> Grid:
    """Regions keep their proportion to cells, up to the backbone's own size."""
    regions_px = (min(NATIVE_PX, round(side * cell_px / DEFAULT.cell_px / 16) * 16) for side in DEFAULT.region_px)
    region_px = (NATIVE_PX,) if cell_px == NATIVE_PX else tuple(regions_px)
    return Grid.fit(frame, replace(DEFAULT, cell_px=cell_px, region_px=region_px))


def describe_events(model: pegasus.Model, events: list[pegasus.Event], cell_px: int) -> np.ndarray:
    cache, numbers = ImageCache(reuse=True), []
    for event in events:
        assert event.before and event.after
        grid = grid_at(event.after.picture.box, cell_px)
        crop = grid.crops(np.array(event.boxes[0]))
        size = (int(grid.input_px(crop)),) * 2
        states = [frame.picture.crop(Box(*crop)).rgb(size) for frame in (event.before, event.after)]
        cells = grid.images(event.after.picture)[grid.touched(box_array(event))]
        numbers.append([cache.number(image, IN_EVENT)[0] for image in (*cells, *states)])
    embeddings = model.embedder.embed(cache.take_new()).astype(np.float32)
    return np.array([[*embeddings[own[:-2]].mean(axis=0), *embeddings[own[-2:]].ravel()] for own in numbers])


def probe_inputs(model: pegasus.Model, video: Path, found: list, sizes_px: list[int]) -> Arrays:
    arrays = {"action": np.array([action.type for action, _ in found])}
    arrays["application"] = np.full(len(found), application_of(video))
    for size_px in sizes_px:
        started_s = time.process_time()
        arrays[f"features_{size_px}"] = describe_events(model, [event for _, event in found], size_px)
        arrays[f"core_s_{size_px}"] = np.array([time.process_time() - started_s])
    return arrays


def probe_rows(recordings: list[Arrays], sizes_px: list[int]) -> list[dict]:
    """Each size is set against the last, with an interval that resamples whole applications."""
    every = {name: np.concatenate([arrays[name] for arrays in recordings]) for name in recordings[0]}
    features = [every[f"features_{size_px}"] for size_px in sizes_px]
    width = features[0].shape[1] // 3
    with_last_regions = [np.hstack([own[:, :width], features[-1][:, width:]]) for own in features]
    hits, mixed_hits = (
        [probe_hits(own, every["action"], every["application"]) for own in each]
        for each in (features, with_last_regions)
    )
    _, application, counts = np.unique(every["application"], return_inverse=True, return_counts=True)
    return [
        {
            "events": len(own),
            "core_ms_per_event": 1000 * every[f"core_s_{size_px}"].sum() / len(own),
            "action_probe": own.mean(),
            "action_probe_with_last_regions": mixed.mean(),
            "action_probe_commonest": np.unique_counts(every["action"]).counts.max() / len(own),
            "action_probe_lead": paired_difference(np.bincount(application, own.astype(int) - hits[-1]), counts),
        }
        for size_px, own, mixed in zip(sizes_px, hits, mixed_hits, strict=True)
    ]


class Retrieval:
    def __init__(self, model: pegasus.Model, sizes_px: list[int], screens: int) -> None:
        self._model, self._sizes_px, self._screens, self._gallery = model, sizes_px, screens, Gallery()
        self._cells: dict[tuple[int, str], list[np.ndarray]] = defaultdict(list)

    def add(self, video: Path, frames: list[pegasus.Frame]) -> None:
        frames = [each for each in frames if len(self._gallery) < self._screens and self._gallery.admit(each.picture)]
        if not frames:
            return
        with TemporaryDirectory() as scratch:
            write_degraded_copy(video, copy := Path(scratch, "copy.mp4"), frames[-1].time_s)
            degraded = [picture for _, picture in pictures_at(copy, (frame.time_s for frame in frames))]
        sides = ("query", [frame.picture for frame in frames], IN_EVENT), ("gallery", degraded, ELSEWHERE)
        for size_px in self._sizes_px:
            grid = grid_at(frames[0].picture.box, size_px)
            for side, pictures, tolerance in sides:
                images = list(map(grid.images, pictures))
                self._cells[size_px, side] += list(embed_screens(self._model, images, tolerance))

    def row(self, size_px: int) -> dict[str, float]:
        if not len(self._gallery):
            return {}
        hits = top1(self._cells[size_px, "query"], self._cells[size_px, "gallery"])
        return {"screens": len(hits), "retrieval_top1_degraded": hits.mean()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[48, 64, 96, NATIVE_PX])
    parser.add_argument("--screens", type=int, default=200, help="for retrieval; the probe takes every event")
    options = parser.parse_args()
    model, described = pegasus.Model(heads="none"), []
    _ = model.embedder.backbone
    retrieval, recordings = Retrieval(model, options.sizes, options.screens), find_recordings(options.folder)
    for recording in random.Random(0).sample(recordings, len(recordings)):
        matches = match_events(list(pegasus.detect(recording.video)), recording.actions)
        if found := sorted(matches.found, key=lambda pair: pair[1].start_s):
            described.append(probe_inputs(model, recording.video, found, options.sizes))
            retrieval.add(recording.video, [event.after for _, event in found if event.after])
    for size_px, row in zip(options.sizes, probe_rows(described, options.sizes), strict=True):
        print(json.dumps({"cell_px": size_px} | retrieval.row(size_px) | row))


if __name__ == "__main__":
    main()
