"""What `info` and `verify` say of a store or a folder."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec
import pyarrow.compute

from pegasus.errors import NotAStoreError, StoreError
from pegasus.store.index import Index, find_stores, read_index
from pegasus.store.reader import StoreReader


def describe(location: Path) -> tuple[dict[str, Any], list[StoreError]]:
    """The facts, as plain values, and an error for each store in a folder that cannot be opened."""
    index = nonempty_index(location)
    sums = {name: pyarrow.compute.sum(index.table[name]).as_py() for name in ("cuts", "partial")}
    totals = index.totals
    facts = asdict(totals) | {
        name: round(getattr(totals, name), 1) for name in ("compression_full", "compression_compact")
    }
    facts["cuts"] = sums["cuts"]
    if index.root == location:
        distinct = {name: index.table[name].unique().to_pylist() for name in ("model", "backbone", "heads")}
        return facts | {"partial": sums["partial"]} | distinct, index.problems
    store = StoreReader(location)
    record = msgspec.to_builtins(store.record)
    del facts["recordings"]
    shown = ("state", "damage", "size_changes_s", "source", "grid", "backbone", "heads", "settings")
    return facts | {name: record[name] for name in shown}, []


def nonempty_index(location: Path) -> Index:
    index = read_index(location)
    if not len(index.table):
        raise index.problems[0] if index.problems else NotAStoreError(f"{location}: no stores")
    return index


def verify_all(location: Path) -> Iterator[StoreError | None]:
    """For each store at or under `location`, what is wrong with it."""
    root, names = find_stores(location)
    if not names:
        raise NotAStoreError(f"{location}: no stores")
    for name in names:
        try:
            StoreReader(root / name).verify()
            yield None
        except StoreError as error:
            yield error
