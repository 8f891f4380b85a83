"""The stores of a folder that may hold videos, stores or both."""

import random
from collections.abc import Callable, Sequence
from pathlib import Path

from pegasus.actions.build import build_dataset
from pegasus.actions.labeller import LabelOptions, TextPolicy
from pegasus.actions.labels import read_header
from pegasus.actions.serving import folder_splits, has_labels
from pegasus.actions.splits import SPLITS, Split
from pegasus.batch.jobs import plan_jobs
from pegasus.batch.run import encode_many
from pegasus.errors import PegasusError, StoreError, UsageError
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


def labelled_stores(
    folder: Path, work: Path, splits: Sequence[Split] = SPLITS, text: TextPolicy = "none"
) -> list[Path]:
    """The stores with labels in a folder from `pegasus dataset`. A folder of videos and logs is built into `work`."""
    root = folder if has_labels(folder) else work
    if root is work:
        build_dataset(folder, work, options=LabelOptions(text), overwrite=True, progress=True)
    stores = [root / name for name, split in folder_splits(root, find_stores(root)[1]).items() if split in splits]
    stores = [store for store in stores if (header := read_header(store)) and header.status == "labelled"]
    if not stores:
        raise UsageError(f"{folder}: no recording in {' or '.join(splits)} has a usable log")
    return stores


def open_with_embeddings(path: Path) -> StoreReader:
    store = StoreReader(path)
    if "embeddings" not in store.record.arrays:
        raise StoreError(f"{path}: it was encoded without embeddings; use the folder of videos instead")
    return store
