"""Time what users do with finished stores: python benchmarks/reading.py LONG_STORE

The folders of many stores are made of hard links to one short recording's store.
"""

import argparse
import os
import shutil
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import numpy as np
import zarr
from timing import PEGASUS, timed
from torch.utils.data import DataLoader, Subset

import pegasus
from pegasus.batch.sources import relative_name
from pegasus.store.format import RECORD_NAME, encode_record, read_record

SAMPLE = min((Path(__file__).parents[1] / "data_samples").glob("*.mp4"), key=lambda video: video.stat().st_size)


def windows(store: Path) -> None:
    ours_ms, plain_ms = [], []
    for start_s in np.linspace(0, pegasus.load(store).duration_s - 30, 200):
        began_s = time.perf_counter()
        pegasus.load(store).sequence(start_s=start_s, end_s=start_s + 30)
        ours_ms.append(1000 * (time.perf_counter() - began_s))
        began_s, group = time.perf_counter(), zarr.open_group(store, mode="r")
        for name in ("steps", "rows", "tokens", "deltas", "basis"):
            group[name][:64]  # type: ignore[index]
        plain_ms.append(1000 * (time.perf_counter() - began_s))
    print(f"open and read 30 s: median {statistics.median(ours_ms):.1f} ms, worst {max(ours_ms):.1f} ms")
    print(f"  slicing the same arrays with Zarr: median {statistics.median(plain_ms):.1f} ms")


def loading(store: Path, folder: Path) -> None:
    for index in range(100):
        shutil.copytree(store, folder / f"{index}.zarr", copy_function=os.link)
    began_s = time.perf_counter()
    next(iter(DataLoader(pegasus.TokenDataset(store), 8, num_workers=1)))
    print(f"the first batch, for which the fork server imports torch: {time.perf_counter() - began_s:.1f} s")
    for layout, half in (("full", False), ("compact", False), ("full", True)):
        dataset = pegasus.TokenDataset(folder, layout=layout, half=half, shuffle=True)
        print(f"DataLoader, {layout}, {half=}: {_millions_a_second(dataset):.2f}M tokens a second")
    one = pegasus.TokenDataset(store, shuffle=True)
    print(f"  the one store, 100 times over: {_millions_a_second(Subset(one, [*range(len(one))] * 100)):.2f}M")
    print(f"  a list of one item, already in memory: {_millions_a_second([one[0]] * len(one) * 100):.2f}M")


def _millions_a_second(dataset: Any) -> float:
    began_s = time.perf_counter()
    tokens = sum(int(batch["mask"].sum()) for batch in DataLoader(dataset, 8, num_workers=os.process_cpu_count()))
    return tokens / (time.perf_counter() - began_s) / 1e6


def _name_source(store: Path, video: Path) -> None:
    record = read_record(store)
    assert record.source
    record.source = msgspec.structs.replace(record.source, path=relative_name(video, store))
    (store / RECORD_NAME).unlink()
    (store / RECORD_NAME).write_bytes(encode_record(record))


def many(scratch: Path, videos: int, stores: int) -> None:
    source, out = shutil.copy(SAMPLE, scratch / "clip.mp4"), scratch / "out"
    store = pegasus.encode(source, scratch / "clip.zarr").path
    for index in range(stores):
        name = f"{index // 1000}/{index}.mp4"
        shutil.copytree(store, out / f"{name}.zarr", copy_function=os.link)
        if index < videos:
            (scratch / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            os.link(source, scratch / "in" / name)
            _name_source(out / f"{name}.zarr", scratch / "in" / name)
    print(f"index of {stores:,} stores, rebuilt: {timed(PEGASUS, 'index', out).wall_s:.1f} s")
    print(f"info: {timed(PEGASUS, 'info', out).wall_s:.2f} s")
    opening = timed(sys.executable, "-c", "import pegasus, sys; pegasus.TokenDataset(sys.argv[1])", out)
    print(f"TokenDataset: {opening.wall_s:.2f} s")
    print(f"encode again, {videos:,} finished: {timed(PEGASUS, 'encode', scratch / 'in', '-o', out).wall_s:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("--videos", type=int, default=10_000)
    parser.add_argument("--stores", type=int, default=50_000)
    options = parser.parse_args()
    windows(options.store)
    with TemporaryDirectory(dir=options.store.parents[1]) as scratch:
        loading(options.store, Path(scratch, "copies"))
        many(Path(scratch), options.videos, options.stores)


if __name__ == "__main__":
    main()
