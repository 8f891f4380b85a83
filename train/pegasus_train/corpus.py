"""The stores of a folder that may hold videos, stores or both."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from pegasus.batch.jobs import videos_in
from pegasus.batch.run import encode_many
from pegasus.errors import PegasusError, StoreError, UsageError
from pegasus.settings import Settings
from pegasus.store.index import find_stores
from pegasus.store.reader import StoreReader
from pegasus.tokens.model import Model


def stores_of(folder: Path, work: Path, settings: Settings, make_model: Callable[[], Model]) -> list[Path]:
    """The folder's stores if it has any. Otherwise its videos are encoded into `work`, resuming what is there."""
    root, names = find_stores(folder)
    if names:
        return [root / name for name in names]
    if not videos_in(folder, lambda *_: None):
        raise UsageError(f"{folder}: no videos or stores")
    report = encode_many(folder, work, settings=settings, model=make_model(), overwrite=True, progress=True)
    stores = sorted(outcome.job.store for outcome in report.outcomes if outcome.record)
    if not stores:
        raise PegasusError(f"{folder}: none of its videos could be encoded")
    return stores


def open_with_embeddings(path: Path) -> StoreReader:
    store = StoreReader(path)
    if "embeddings" not in store.record.arrays:
        raise StoreError(f"{path}: it was encoded without embeddings; use the folder of videos instead")
    return store
