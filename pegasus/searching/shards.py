"""The search index: shards of whole-frame embeddings, each an Arrow table with a FAISS index beside it.

Like the folder's index it is only a cache, brought up to date with the stores whenever it is opened.
"""

import json
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import faiss
import numpy as np
import pyarrow as pa
from filelock import FileLock
from tqdm import tqdm

from pegasus.errors import StoreError
from pegasus.store.index import Index
from pegasus.store.reader import StoreReader
from pegasus.store.tables import named, settled_s

SHARD_ROWS = 200_000
EXACT_ROWS = 5_000  # a shard this small is scanned whole
CANDIDATES = 1_000  # from the quantised index, to be scored exactly
TRAINING_ROWS = 4_000
DIMENSIONS_PER_CODE = 2


class Row(NamedTuple):
    score: float
    store: str
    time_s: float
    end_s: float
    vector: np.ndarray


@dataclass(frozen=True)
class Shard:
    path: Path
    stores: list[tuple[str, int]]  # each one's name, and when its record was written
    table: pa.RecordBatch  # memory-mapped: store, time_s, end_s, vector
    quantised: faiss.Index | None

    @classmethod
    def open(cls, path: Path) -> Shard:
        table = pa.ipc.open_file(pa.memory_map(str(path))).get_batch(0)
        quantised = None
        if len(table) > EXACT_ROWS:
            quantised = faiss.deserialize_index(np.fromfile(path.with_suffix(".faiss"), np.uint8))
        return cls(
            path, [(name, written) for name, written in json.loads(table.schema.metadata[b"stores"])], table, quantised
        )

    def nearest(self, query: np.ndarray, count: int) -> Iterator[Row]:
        rows = np.arange(len(self.table))
        if self.quantised:
            rows = self.quantised.search(query[None], min(max(CANDIDATES, count), len(rows)))[1][0]
            rows = rows[rows >= 0]
        vectors = self.table["vector"].values.to_numpy().reshape(-1, len(query))[rows].astype(np.float32)
        scores = vectors @ query
        best = np.argsort(-scores, kind="stable")[:count]
        stores, times_s, ends_s = (self.table[name].to_numpy()[rows] for name in ("store", "time_s", "end_s"))
        for at in best:
            name = self.stores[stores[at]][0]
            yield Row(float(scores[at]), name, float(times_s[at]), float(ends_s[at]), vectors[at])


def current_shards(index: Index, folder: Path, progress: bool) -> tuple[list[Shard], list[StoreError]]:
    """Shards that cover the index's stores, and an error for each store that cannot be searched."""
    folder.mkdir(parents=True, exist_ok=True)
    wanted = dict(zip(index.names, index.table["record_modified_ns"].to_pylist(), strict=True))
    with FileLock(folder / "lock"):
        shards = []
        for path in folder.glob("shard-*.arrow"):
            with suppress(pa.ArrowException, OSError, RuntimeError, KeyError, TypeError, ValueError):  # it is rebuilt
                shard = Shard.open(path)
                shards += [shard] * all(wanted.get(name) == written for name, written in shard.stores)
        if len(wanted) > sum(len(shard.stores) for shard in shards) and len(shards) > 16:
            shards = [shard for shard in shards if len(shard.table) > SHARD_ROWS // 2]  # the small ones are joined
        kept = {shard.path.stem for shard in shards}
        for stale in (path for path in folder.glob("shard-*") if path.stem not in kept):
            stale.unlink()
        covered = {name for shard in shards for name, _ in shard.stores}
        missing = {name: written for name, written in wanted.items() if name not in covered}
        new, problems = _build(index.root, missing, folder, progress)
    return shards + new, problems


def _build(root: Path, stores: dict[str, int], folder: Path, progress: bool) -> tuple[list[Shard], list[StoreError]]:
    shards, problems, rows = [], [], 0
    waiting: dict[tuple[str, int], tuple[np.ndarray, ...]] = {}
    for count, (name, written) in enumerate(
        tqdm(stores.items(), "indexing", leave=False, disable=None if progress else True), 1
    ):
        try:
            waiting[name, written] = _overviews(StoreReader(root / name))
            rows += len(waiting[name, written][0])
        except StoreError as error:
            problems.append(error)
        if waiting and (rows >= SHARD_ROWS or count == len(stores)):
            shards.append(_write(folder / f"shard-{uuid.uuid4().hex[:12]}.arrow", waiting))
            waiting, rows = {}, 0
    return shards, problems


def _overviews(store: StoreReader) -> tuple[np.ndarray, ...]:
    """When each first showed and left, and its embedding. A screen that comes back has one row."""
    if "embeddings" not in store.record.arrays:
        raise StoreError(f"{store.path}: it was encoded without embeddings, so it cannot be searched")
    steps = named(store.read("steps"))
    changes = np.flatnonzero(np.diff(steps["overview"], prepend=-1))
    ends_s = np.append(steps["time_s"][changes[1:]], store.record.duration_s)
    numbers, first = np.unique(steps["overview"][changes].astype(int), return_index=True)
    times_s = settled_s(steps)[changes[first]]
    return times_s, np.maximum(ends_s[first], times_s), store.take("embeddings", numbers)


def _write(path: Path, stores: dict[tuple[str, int], tuple[np.ndarray, ...]]) -> Shard:
    times_s, ends_s, vectors = map(np.concatenate, zip(*stores.values(), strict=True))
    if len(vectors) > EXACT_ROWS:
        width = vectors.shape[1]
        codes = next(count for count in range(width // DIMENSIONS_PER_CODE, width + 1) if width % count == 0)
        quantised = faiss.index_factory(width, f"PQ{codes}x4fs", faiss.METRIC_INNER_PRODUCT)
        quantised.train(np.random.default_rng(0).choice(vectors, TRAINING_ROWS, replace=False).astype(np.float32))
        for part in np.array_split(vectors, -(-len(vectors) // 20_000)):
            quantised.add(part.astype(np.float32))
        faiss.serialize_index(quantised).tofile(path.with_suffix(".faiss"))
    columns = {
        "store": np.repeat(np.arange(len(stores)), [len(each[0]) for each in stores.values()]),
        "time_s": times_s,
        "end_s": ends_s,
        "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]),
    }
    table, draft = pa.record_batch(columns, metadata={"stores": json.dumps(list(stores))}), path.with_suffix(".partial")
    with draft.open("wb") as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write_batch(table)
    return Shard.open(draft.replace(path))
