"""Search's quality and speed: python benchmarks/search.py STORES [--queries FILE] [--copies STORE]

The stores' videos must be where they were encoded. Each line of the queries has a `text`, and `answers`: for each
video's name, the spans of seconds in which it is true.
"""

import argparse
import json
import os
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from timing import PEGASUS, timed

import pegasus
from pegasus.boundaries.pixels import changed_pixels
from pegasus.pictures import Pictures
from pegasus.searching.searcher import ALIKE, APART_S
from pegasus.store.index import rebuild_index
from pegasus.tokens.text_tower import TextTower

TOP = 5
HOURS = 3000
SAME_SCREEN_PX = 400  # that may differ: a pointer, a caret or a clock


def by_text(recordings: list[pegasus.Recording], searcher: pegasus.Searcher, queries: list[dict]) -> None:
    model, frames, embeddings = pegasus.Model(heads="none"), [], []
    for recording in recordings:
        for time_s, picture in Pictures(recording).at(np.arange(recording.duration_s).tolist()):
            frames.append((recording.path.stem, time_s))
            embeddings += model.embedder.submit([picture.rgb((224, 224))])
    model.embedder.hurry()
    vectors = np.array([future.result() for future in embeddings], np.float32)
    right: dict[str, list[bool]] = {"Pegasus": [], "1 fps": [], "1 fps, repeats dropped": []}
    for query, text in zip(queries, TextTower(model.files).embed([query["text"] for query in queries]), strict=True):
        hits = {"Pegasus": [(hit.store.stem, hit.time_s) for hit in searcher.by_text(query["text"], TOP)]}
        for name, alike in (("1 fps", 2.0), ("1 fps, repeats dropped", ALIKE)):
            kept: list[int] = []
            for row in np.argsort(-vectors @ text):
                near = (
                    frames[row][0] == frames[other][0] and abs(frames[row][1] - frames[other][1]) <= APART_S
                    for other in kept
                )
                if len(kept) < TOP and not any(near) and (vectors[kept] @ vectors[row] < alike).all():
                    kept.append(row)
            hits[name] = [frames[row] for row in kept]
        for name, found in hits.items():
            right[name].append(
                any(low <= time_s <= high for video, time_s in found for low, high in query["answers"].get(video, ()))
            )
    for name, flags in right.items():
        print(f"text, recall at {TOP}, {name}: {sum(flags)} of {len(flags)} = {np.mean(flags):.3f}", flush=True)


def by_image(recordings: list[pegasus.Recording], searcher: pegasus.Searcher, count: int) -> None:
    """A hit is right if it is that moment, or the very same screen at another time."""
    rng, exact, right = np.random.default_rng(0), [], []
    share = count / sum(len(recording.events) for recording in recordings)
    for recording in recordings:
        screens = dict(Pictures(recording).at([0.0, *(event.after_s for event in recording.events)]))
        for event in (event for event in recording.events if rng.random() < share):
            screen, scale = screens[event.after_s], rng.choice([0.5, 0.67, 0.75, 1.25])
            query = cv2.resize(
                screen.rgb(), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
            )
            hit = searcher.by_image(query)[0]
            found = (
                screens[max(time_s for time_s in screens if time_s <= hit.time_s)]
                if hit.store == recording.path
                else None
            )
            exact.append(found is not None and hit.time_s <= event.after_s <= hit.end_s)
            right.append(
                exact[-1] or (found is not None and np.count_nonzero(changed_pixels(found, screen)) < SAME_SCREEN_PX)
            )
    print(
        f"image, first hit of {len(right)}: that screen {np.mean(right):.3f}; that very moment {np.mean(exact):.3f}",
        flush=True,
    )


def at_scale(store: Path, queries: list[dict]) -> None:
    recording = pegasus.load(store)
    with TemporaryDirectory(dir=store.parents[1]) as folder:
        for index in range(round(HOURS * 3600 / recording.duration_s)):
            shutil.copytree(store, Path(folder, f"{index}.zarr"), copy_function=os.link)
        rebuild_index(Path(folder))
        for job in ("build the index", "open it"):
            began_s, searcher = time.perf_counter(), pegasus.Searcher(folder)
            print(f"{HOURS} hours, {job}: {time.perf_counter() - began_s:.1f} s", flush=True)
        ((_, picture),) = Pictures(recording, store.parents[1]).at([recording.events[0].after_s])
        asks = {
            "text": lambda query: searcher.by_text(query["text"]),
            "image": lambda _: searcher.by_image(picture.rgb()),
        }
        for name, ask in asks.items():
            times_s = []
            for query in queries[:11]:
                began_s = time.perf_counter()
                ask(query)
                times_s.append(time.perf_counter() - began_s)
            first_s, *later_s = times_s
            print(f"  {name}: median {np.median(later_s):.2f} s, worst {max(later_s):.2f} s; first {first_s:.1f} s")
        began_s = time.perf_counter()
        for shard in searcher._shards:
            vectors = shard.table["vector"].values.to_numpy().reshape(len(shard.table), -1)
            cv2.multiply(vectors, 1.0, dtype=cv2.CV_32F) @ vectors[0].astype(np.float32)
        rows = sum(len(shard.table) for shard in searcher._shards)
        print(f"  a plain scan of its {rows:,} vectors: {time.perf_counter() - began_s:.2f} s")
        print(f"  the whole command: {timed(PEGASUS, 'search', folder, queries[0]['text']).wall_s:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stores", type=Path)
    parser.add_argument("--queries", type=Path, default=Path(__file__).with_name("search_queries.jsonl"))
    parser.add_argument("--screenshots", type=int, default=150)
    parser.add_argument(
        "--copies", type=Path, metavar="STORE", help="only time queries, over 3,000 hours of copies of this"
    )
    options = parser.parse_args()
    queries = [json.loads(line) for line in options.queries.read_text().splitlines()]
    if options.copies:
        return at_scale(options.copies, queries)
    recordings, searcher = (
        [pegasus.load(store) for store in sorted(options.stores.rglob("*.zarr"))],
        pegasus.Searcher(options.stores),
    )
    by_text(recordings, searcher, queries)
    by_image(recordings, searcher, options.screenshots)


if __name__ == "__main__":
    main()
