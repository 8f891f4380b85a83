"""What the backbone's input sizes cost and keep, on labelled recordings: python benchmarks/input_sizes.py DIR

Scores are of the backbone's own embeddings, so that no size needs heads. Retrieval is against a gallery from a 720p
CRF 32 copy. The probe reads the action's type from the mean changed cell and the first region's two states.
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
from pegasus.tokens.cache import ELSEWHERE, IN_EVENT
from pegasus.tokens.grid import Grid
from pegasus.tokens.steps import box_array
from pegasus.video.sampling import pictures_at
from pegasus_train.evaluation.events_labels import find_recordings, match_events
from pegasus_train.evaluation.retrieval import Gallery, top1
from pegasus_train.evaluation.screens import embed_screens, write_degraded_copy
from pegasus_train.evaluation.summaries import application_of, probe

DEFAULT = pegasus.TokenSettings()


def settings_at(cell_px: int) -> pegasus.TokenSettings:
    """Regions keep their proportion to cells, up to the backbone's own size."""
    regions_px = (min(224, round(side * cell_px / DEFAULT.cell_px / 16) * 16) for side in DEFAULT.region_px)
    return replace(DEFAULT, cell_px=cell_px, region_px=(224,) if cell_px == 224 else tuple(regions_px))


def describe_event(model: pegasus.Model, grid: Grid, events: list[pegasus.Event], cells: np.ndarray) -> np.ndarray:
    images = []
    for event in events:
        assert event.before and event.after
        crop = grid.crops(np.array(event.boxes[0]))
        size = (int(grid.input_px(crop)),) * 2
        images += [frame.picture.crop(Box(*crop)).rgb(size) for frame in (event.before, event.after)]
    touched = grid.touched(np.stack([box_array(event) for event in events]))[..., None]
    regions = model.embedder.embed(images).reshape(len(events), -1)
    return np.column_stack([(cells * touched).sum(axis=1) / touched.sum(axis=1), regions])


def measure(folder: Path, sizes_px: list[int], screens: int, copy: Path) -> list[dict[str, float | None]]:
    model, gallery = pegasus.Model(heads="none"), Gallery()
    _ = model.embedder.backbone
    rows: dict[tuple[int, str], list[np.ndarray]] = defaultdict(list)
    cost_s: dict[int, float] = defaultdict(float)
    actions, applications = [], []
    recordings = find_recordings(folder)
    for recording in random.Random(0).sample(recordings, len(recordings)):
        found = sorted(
            match_events(list(pegasus.detect(recording.video)), recording.actions).found,
            key=lambda pair: pair[1].start_s,
        )
        found = [
            pair for pair in found if pair[1].after and len(gallery) < screens and gallery.admit(pair[1].after.picture)
        ]
        if not found:
            continue
        events = [event for _, event in found]
        afters = [event.after for event in events if event.after]
        write_degraded_copy(recording.video, copy)
        degraded = [picture for _, picture in pictures_at(copy, (frame.time_s for frame in afters))]
        actions += [action.type for action, _ in found]
        applications += [application_of(recording.video)] * len(found)
        for size_px in sizes_px:
            grid = Grid.fit(afters[0].picture.box, settings_at(size_px))
            started_s = time.process_time()
            cells = embed_screens(model, [grid.images(frame.picture) for frame in afters], IN_EVENT)
            rows[size_px, "features"] += list(describe_event(model, grid, events, cells))
            cost_s[size_px] += time.process_time() - started_s
            rows[size_px, "query"] += list(cells)
            rows[size_px, "gallery"] += list(embed_screens(model, list(map(grid.images, degraded)), ELSEWHERE))
        if len(gallery) >= screens:
            break
    return [
        {
            "cell_px": size_px,
            "screens": len(gallery),
            "core_ms_per_event": 1000 * cost_s[size_px] / len(gallery),
            "retrieval_top1_degraded": top1(rows[size_px, "query"], rows[size_px, "gallery"]).mean(),
            "action_probe": probe(np.array(rows[size_px, "features"]), np.array(actions), np.array(applications)),
        }
        for size_px in sizes_px
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[48, 64, 96, 128, 224])
    parser.add_argument("--screens", type=int, default=400)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        for row in measure(options.folder, options.sizes, options.screens, Path(scratch, "copy.mp4")):
            print(json.dumps(row))


if __name__ == "__main__":
    main()
