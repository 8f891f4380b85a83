"""Read a store's arrays, checking every chunk against the commit record.

Chunks are fetched directly: the Zarr library would read a missing one as zeros, and take most of a window's time.
"""

import json
import os
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
from numcodecs.zstd import decompress
from zlib_ng.zlib_ng import crc32  # twenty times as fast as the standard library's

from pegasus.errors import StoreError
from pegasus.locations import is_local, retried
from pegasus.store.format import MAX_EMBEDDING_WIDTH, MAX_RECORD_BYTES, MAX_SIDE_PX, RECORD_NAME, read_record
from pegasus.store.tables import array_specs
from pegasus.tokens.grid import Grid
from pegasus.tokens.positions import Basis
from pegasus.tokens.settings import MAX_CELLS


class StoreReader:
    """Reading relies on the commit record alone. With `thorough`, the arrays' own metadata must agree with it."""

    def __init__(self, path: Path, thorough: bool = True) -> None:
        self.path = path
        self.record = read_record(path)
        try:
            self.grid = grid = msgspec.convert(self.record.grid, Grid)
        except msgspec.ValidationError as error:
            raise self._damaged(f"its grid cannot be read: {error}") from error
        sides_fit = 0 < grid.columns <= grid.width <= MAX_SIDE_PX and 0 < grid.rows <= grid.height <= MAX_SIDE_PX
        if not (sides_fit and len(grid) <= MAX_CELLS and 0 < self.record.backbone.width <= MAX_EMBEDDING_WIDTH):
            raise self._damaged("it claims an impossible frame, grid or embedding size")
        self._specs = array_specs(grid, self.record.backbone.width)
        self._latest: dict[str, tuple[int, np.ndarray]] = {}  # the chunk last read from each array
        for name in dict.fromkeys(["steps", "rows", "trace", *self.record.arrays]):
            if name not in self._specs or name not in self.record.arrays:
                raise self._damaged(f"its list of arrays is wrong about `{name}`")
            extent = self.record.arrays[name]
            if -(-extent.rows // self._specs[name].chunk_rows) != len(extent.crc32):
                raise self._damaged(f"`{name}` claims a shape that its checksums do not bear out")
            if thorough:
                self._check_metadata(name)

    @cached_property
    def basis(self) -> Basis:
        if self.record.heads is None:
            raise StoreError(f"{self.path}: it has embeddings but no tokens; apply heads with `pegasus reproject`")
        return Basis(self.read("basis").astype(np.float32))

    def read(self, name: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        """A run of rows. The result may be a read-only view."""
        spec, rows = self._specs[name], self.record.arrays[name].rows
        stop = rows if stop is None else stop
        if not 0 <= start <= stop <= rows:
            raise self._damaged(f"it refers to rows that `{name}` does not have")
        parts = [
            self._chunk(name, first // spec.chunk_rows)[max(start - first, 0) : stop - first]
            for first in range(start - start % spec.chunk_rows, stop, spec.chunk_rows)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate([np.empty((0, *spec.row_shape), spec.dtype), *parts])

    def take(self, name: str, rows: np.ndarray) -> np.ndarray:
        """Some rows, in rising order."""
        runs = np.split(rows, 1 + np.flatnonzero(np.diff(rows // self._specs[name].chunk_rows)))
        return np.concatenate([self.read(name, run[0], run[-1] + 1)[run - run[0]] for run in runs])

    def verify(self) -> None:
        for name, extent in self.record.arrays.items():
            for index in range(len(extent.crc32)):
                self._chunk(name, index)

    def _chunk(self, name: str, index: int) -> np.ndarray:
        latest = self._latest.get(name)
        if latest and latest[0] == index:
            return latest[1]
        spec, extent = self._specs[name], self.record.arrays[name]
        key = f"{name}/c.{index}" + ".0" * len(spec.row_shape)
        chunk = np.empty((spec.chunk_rows, *spec.row_shape), spec.dtype)
        try:
            decompress(self._file(key, 2 * chunk.nbytes), chunk)
        except (RuntimeError, ValueError) as error:
            raise self._damaged(f"{key} cannot be decompressed") from error
        chunk = chunk[: extent.rows - index * spec.chunk_rows]
        if crc32(chunk.data) != extent.crc32[index]:
            raise self._damaged(f"{key} does not match its checksum")
        chunk.flags.writeable = False
        self._latest[name] = index, chunk
        return chunk

    def _check_metadata(self, name: str) -> None:
        spec, extent = self._specs[name], self.record.arrays[name]
        try:
            metadata = json.loads(self._file(f"{name}/{RECORD_NAME}", MAX_RECORD_BYTES))
            (rows, *row_shape), chunk_shape = metadata["shape"], metadata["chunk_grid"]["configuration"]["chunk_shape"]
            # An array that is still being written may be ahead of the record.
            agrees = rows == extent.rows or (self.record.state == "writing" and rows > extent.rows)
            agrees &= metadata["data_type"] == np.dtype(spec.dtype).name and tuple(row_shape) == spec.row_shape
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise self._damaged(f"{name}/{RECORD_NAME} cannot be read") from error
        if not agrees or chunk_shape != [spec.chunk_rows, *row_shape]:
            raise self._damaged(f"`{name}` claims a shape or type that its commit record does not bear out")

    def _file(self, key: str, max_bytes: int) -> bytes:
        try:
            if not is_local(self.path):
                return retried((self.path / key).read_bytes)
            with open(f"{self.path}/{key}", "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs more than the read)
                if os.fstat(file.fileno()).st_size > max_bytes:
                    raise self._damaged(f"{key} is far larger than it can be")
                return file.readall()
        except FileNotFoundError as error:
            raise self._damaged(f"{key} is missing") from error
        except OSError as error:
            raise StoreError(f"{self.path}: {key} cannot be read: {error.strerror or error}") from error

    def _damaged(self, cause: str) -> StoreError:
        return StoreError(f"{self.path}: damaged: {cause}")
