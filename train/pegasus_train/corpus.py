"""The stores of a folder that may hold videos, stores or both."""

from __future__ import annotations

import random
from collections.abc import Callable
from pathlib import Path

from pegasus.batch.jobs import plan_jobs
from pegasus.batch.run import encode_many
from pegasus.errors import PegasusError, StoreError
from pegasus.settings import Settings
from pegasus.store.index import find_stores
from pegasus.store.reader import StoreReader
from pegasus.tokens.model import Model


def stores_of(folder: Path, work: Path, settings: Settings, make_model: Callable[[], Model], most: int) -> list[Path]:
    """The folder's stores if it has any. Otherwise its videos are encoded into `work`, resuming what is there.

    A large folder is sampled down to about `most`.
    """
    root, names = find_stores(folder)
    if names:
        return [root / name for name in sorted(random.Random(0).sample(names, min(most, len(names))))]
    shard = 0, max(1, len(plan_jobs([folder], work)[0]) // most)
    report = encode_many(
        folder, work, settings=settings, model=make_model(), overwrite=True, shard=shard, progress=True
    )
    stores = sorted(outcome.job.store for outcome in report.outcomes if outcome.record)
    if not stores:
        raise PegasusError(f"{folder}: none of its videos could be encoded")
    return stores


def open_with_embeddings(path: Path) -> StoreReader:
    store = StoreReader(path)
    if "embeddings" not in store.record.arrays:
        raise StoreError(f"{path}: it was encoded without embeddings; use the folder of videos instead")
    return store
