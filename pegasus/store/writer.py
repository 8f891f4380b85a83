"""Append steps to a store in a local folder, and commit them."""

import zlib
from dataclasses import asdict
from pathlib import Path

import numpy as np
import zarr
from zarr.codecs import ZstdCodec

from pegasus.store.format import (
    BUILT_IN_DETECTOR,
    RECORD_NAME,
    ArraySpec,
    Counts,
    Extent,
    Provenance,
    Record,
    Source,
    State,
    encode_record,
)
from pegasus.store.layouts import present_slots
from pegasus.store.tables import STEP_COLUMNS, RowMaker, array_specs
from pegasus.tokens.grid import Grid
from pegasus.tokens.steps import EncodedStep, RecordedEvent

# Tokens hardly compress. This level only removes a last chunk's padding, and reads at the speed of a copy.
ZSTD_LEVEL = -1


class StoreWriter:
    """Nothing can be read until `commit`, which may be called many times."""

    def __init__(self, folder: Path, grid: Grid, provenance: Provenance) -> None:
        self._folder, self._grid, self._provenance = folder, grid, provenance
        self._maker = RowMaker()
        self._counts = Counts()
        self._continuing = False
        self._tables: dict[str, list[np.ndarray]] = {"steps": [], "rows": []}  # small, and needed to count tokens
        names = ["steps", "rows", "trace", *(("tokens", "deltas", "basis") if provenance.basis else ())]
        names += [name for name in ("embeddings", "pixels") if provenance.settings[name]]
        names += ["pooled"] * (provenance.settings["domain"] == "natural" and provenance.detector == BUILT_IN_DETECTOR)
        specs = array_specs(grid, provenance.backbone.width)
        self._arrays = {name: _GrowingArray(folder / name, specs[name]) for name in names}
        if provenance.basis:
            self._arrays["basis"].append(provenance.basis.stacked)

    def add(self, encoded: EncodedStep) -> None:
        for name, rows in self._maker.add(encoded).items():
            if name in self._arrays:
                self._arrays[name].append(rows)
            if name in self._tables:
                self._tables[name].append(rows)
        self._counts.steps += 1
        self._counts.embeddings += len(encoded.embeddings)
        if encoded.event:
            self._count(encoded.event)

    def _count(self, event: RecordedEvent) -> None:
        self._counts.events += 1
        self._counts.cuts += "cut" in event.flags
        self._counts.continuous_s += (event.end_s - event.start_s) * (event.continuing or self._continuing)
        self._continuing = event.continuing

    def commit(
        self,
        state: State,
        duration_s: float,
        *,
        source: Source | None = None,
        damage: str | None = None,
        size_changes_s: list[float] | None = None,
    ) -> Record:
        steps, rows = (np.concatenate(parts) for parts in self._tables.values())
        self._tables = {"steps": [steps], "rows": [rows]}
        self._counts.tokens_full = int(present_slots(steps, rows, self._grid, "full").sum())
        self._counts.tokens_compact = int(present_slots(steps, rows, self._grid, "compact").sum())
        made_by = self._provenance
        record = Record(
            state=state,
            duration_s=duration_s,
            damage=damage,
            size_changes_s=size_changes_s or [],
            source=source,
            grid=asdict(self._grid),
            settings=made_by.settings,
            detector=made_by.detector,
            backbone=made_by.backbone,
            heads=made_by.heads,
            counts=self._counts,
            arrays={name: array.commit() for name, array in self._arrays.items()},
        )
        draft = self._folder / f"{RECORD_NAME}.partial"
        draft.write_bytes(encode_record(record))
        draft.replace(self._folder / RECORD_NAME)
        return record


class _GrowingArray:
    """Holds back the rows of its last chunk, so that a chunk is written once unless a commit comes first."""

    def __init__(self, folder: Path, spec: ArraySpec) -> None:
        self._spec = spec
        self._array = zarr.create_array(
            folder,
            shape=(0, *spec.row_shape),
            chunks=(spec.chunk_rows, *spec.row_shape),
            dtype=spec.dtype,
            compressors=ZstdCodec(level=ZSTD_LEVEL),
            chunk_key_encoding={"name": "default", "separator": "."},
            attributes={"columns": STEP_COLUMNS} if folder.name == "steps" else None,
            config={"write_empty_chunks": True},
        )
        self._tail = np.empty(self._array.chunks, spec.dtype)
        self._tail_rows = 0
        self._checksums: list[int] = []

    def append(self, rows: np.ndarray) -> None:
        while len(rows):
            taken, rows = np.split(rows, [self._spec.chunk_rows - self._tail_rows])
            self._tail[self._tail_rows : self._tail_rows + len(taken)] = taken
            self._tail_rows += len(taken)
            if self._tail_rows == self._spec.chunk_rows:
                self._checksums, self._tail_rows = self.commit().crc32, 0

    def commit(self) -> Extent:
        start, tail = len(self._checksums) * self._spec.chunk_rows, self._tail[: self._tail_rows]
        if not len(tail):
            return Extent(start, self._checksums)
        self._array.resize((start + len(tail), *self._spec.row_shape))
        self._array[start:] = tail
        return Extent(start + len(tail), [*self._checksums, zlib.crc32(tail.data)])
