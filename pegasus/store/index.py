"""The index of a folder of stores: Parquet fragments, one for each run.

It is only a cache of the commit records. The folder is always listed, and a store that the index lacks, or that has
changed since, is read afresh; so a run that was killed, or a store that was deleted, leaves no wrong answer.
"""

import io
import os
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as parquet

from pegasus.errors import NotAStoreError, StoreError
from pegasus.locations import is_local, list_folder, retried, walk
from pegasus.store.format import RECORD_NAME, SUFFIX, Record, read_record
from pegasus.store.totals import Totals

OWN_FOLDER = "_pegasus"
SCHEMA = pa.schema(
    {
        "path": pa.string(),
        "record_modified_ns": pa.int64(),
        **dict.fromkeys(("duration_s", "events_per_minute", "continuous_share"), pa.float64()),
        **dict.fromkeys(("steps", "events", "cuts", "tokens_full", "tokens_compact"), pa.int64()),
        **dict.fromkeys(("width", "height", "cells"), pa.int64()),
        "partial": pa.bool_(),
        **dict.fromkeys(("model", "backbone", "heads"), pa.string()),
    }
)


@dataclass(frozen=True)
class Index:
    root: Path  # the folder that `path` is relative to
    table: pa.Table  # a row for each store, sorted by path
    problems: list[StoreError]  # of the stores that cannot be opened

    @property
    def names(self) -> list[str]:
        return list(map(_from_text, self.table["path"].to_pylist()))

    @property
    def totals(self) -> Totals:
        columns = ("duration_s", "events", "tokens_full", "tokens_compact")
        return Totals(len(self.table), *(self.table[name].to_numpy().sum().item() for name in columns))

    def store(self, row: int) -> Path:
        return self.root / _from_text(self.table["path"][row].as_py())


def index_row(root: Path, name: str, record: Record) -> dict[str, Any]:
    counts, duration_s = record.counts, max(record.duration_s, 1e-9)
    return {
        "path": _as_text(name),
        "record_modified_ns": _modified_ns(str(root), name) if is_local(root) else 0,
        "duration_s": record.duration_s,
        "events_per_minute": 60 * counts.events / duration_s,
        "continuous_share": counts.continuous_s / duration_s,
        **{column: getattr(counts, column) for column in ("steps", "events", "cuts", "tokens_full", "tokens_compact")},
        **{column: record.grid[column] for column in ("width", "height")},
        "cells": record.grid["columns"] * record.grid["rows"],
        "partial": record.state != "complete",
        "model": _as_text(record.backbone.name),
        "backbone": record.backbone.fingerprint,
        "heads": record.heads,
    }


def is_store(location: Path) -> bool:
    """By its name or its record, so that a damaged one counts."""
    return location.name.endswith(SUFFIX) or (location / RECORD_NAME).exists()


def find_stores(location: Path) -> tuple[Path, list[str]]:
    """A folder, and the paths within it of the stores at or under `location`."""
    if is_store(location):
        location = location if location.name else location.absolute()
        return location.parent, [location.name]
    if not location.is_dir():
        raise NotAStoreError(
            f"{location}: {'not a store or a folder' if location.exists() else 'no such store or folder'}"
        )

    def unreadable(folder: Path, error: OSError) -> None:
        raise StoreError(f"{folder}: cannot be listed: {error.strerror}") from error

    entries = walk(location, lambda name: not name.endswith(SUFFIX) and name != "lost+found", unreadable)
    return location, [name for name, is_folder in entries if is_folder and name.endswith(SUFFIX)]


def read_index(location: Path, use_fragments: bool = True) -> Index:
    root, names = find_stores(location)
    cached = read_fragments(root) if use_fragments and root == location else SCHEMA.empty_table()
    latest = latest_rows(cached)
    kept, fresh, problems = [], [], []
    for name, row in zip(names, current_rows(root, names, latest), strict=True):
        try:
            if row is None:
                fresh.append(index_row(root, name, read_record(root / name)))
            else:
                kept.append(row)
        except StoreError as error:
            problems.append(error)
    table = pa.concat_tables([cached.take(pa.array(kept, pa.int64())), pa.Table.from_pylist(fresh, SCHEMA)])
    return Index(root, table.sort_by("path").combine_chunks(), problems)


def latest_rows(cached: pa.Table) -> dict[tuple[str, int], int]:
    keys = zip(cached["path"].to_pylist(), cached["record_modified_ns"].to_pylist(), strict=True)
    return {key: row for row, key in enumerate(keys)}


def current_rows(root: Path, names: list[str], latest: dict[tuple[str, int], int]) -> list[int | None]:
    """For each store, its row among the fragments if that is up to date. Remote stores are taken on trust."""
    folder, local = str(root), is_local(root)
    return [latest.get((_as_text(name), _modified_ns(folder, name) if local else 0)) for name in names]


def read_fragments(root: Path) -> pa.Table:
    tables = [SCHEMA.empty_table()]
    for fragment in _fragments(root):
        with suppress(pa.ArrowException, OSError, ValueError):  # its stores are read afresh
            tables.append(parquet.ParquetFile(pa.BufferReader(fragment.read_bytes())).read().cast(SCHEMA))
    return pa.concat_tables(tables)


def write_fragment(root: Path, rows: Iterable[dict[str, Any]] | pa.Table) -> None:
    table = rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(list(rows), SCHEMA)
    if len(table):
        buffer = io.BytesIO()
        parquet.write_table(table, buffer)
        fragment = root / OWN_FOLDER / "index" / f"run-{time.time_ns()}-{uuid.uuid4().hex[:8]}.parquet"
        if is_local(root):
            fragment.parent.mkdir(parents=True, exist_ok=True)
        retried(lambda: fragment.write_bytes(buffer.getvalue()), lambda _: not is_local(root))


def rebuild_index(root: Path) -> Index:
    """Replace a folder's fragments with one, read from the stores."""
    old, index = _fragments(root), read_index(root, use_fragments=False)
    write_fragment(index.root, index.table)
    for fragment in old:
        fragment.unlink(missing_ok=True)
    return index


def _fragments(root: Path) -> list[Path]:
    folder = root / OWN_FOLDER / "index"
    names = [name for name, _ in list_folder(folder)] if folder.is_dir() else []
    return [folder / name for name in sorted(names) if name.startswith("run-") and name.endswith(".parquet")]


def _modified_ns(folder: str, name: str) -> int:
    try:
        return os.stat(f"{folder}/{name}/{RECORD_NAME}").st_mtime_ns  # noqa: PTH116 (a Path costs more than the call)
    except OSError:
        return -1


def _as_text(name: str) -> str:
    """Parquet holds only UTF-8, and a file's name need not be. No name holds a NUL, so that marks the escape."""
    return name if name.isascii() or name == name.encode(errors="replace").decode() else "\0" + os.fsencode(name).hex()


def _from_text(text: str) -> str:
    return os.fsdecode(bytes.fromhex(text[1:])) if text.startswith("\0") else text
