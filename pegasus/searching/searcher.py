"""Rank a folder's moments against a phrase or a screenshot."""

import heapq
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image

from pegasus.errors import ModelError, PegasusError, StoreError, UsageError
from pegasus.locations import Where, is_local, locate
from pegasus.searching.shards import Row, current_shards
from pegasus.store.describe import nonempty_index
from pegasus.store.index import OWN_FOLDER
from pegasus.store.reader import StoreReader
from pegasus.store.tables import EMBEDDING_ROWS, named, settled_s
from pegasus.tokens.model import NO_HEADS, Model
from pegasus.tokens.overviews import OVERVIEW_PX
from pegasus.video.picture import Picture

COMPARED_STORES = 8  # whose screens are set against a screenshot cell by cell
SAME_SHAPE = 0.03
APART_S, ALIKE = 3.0, 0.98  # in one recording, hits that are closer in time, or more alike, are one


@dataclass(frozen=True)
class Hit:
    store: Path
    time_s: float
    end_s: float  # when that screen gave way
    score: float  # a cosine; those of phrases and of images are on different scales


class Searcher:
    """Opening one indexes the stores that are new. Keep it for further queries, which then load nothing.

    The index is kept in `index_folder`, by default inside `folder` if that can be written.
    """

    def __init__(
        self, folder: Where, *, model: Model | None = None, index_folder: Where | None = None, progress: bool = False
    ) -> None:
        place = locate(folder)
        index, self._model = nonempty_index(place), model or Model(heads=NO_HEADS)
        for name, backbone in zip(index.names, index.table["backbone"].to_pylist(), strict=True):
            if not backbone.startswith(self._model.files.digest):
                raise ModelError(
                    f"{index.root / name}: it was not encoded with {self._model.files.name}; name its own with --model"
                )
        if index_folder is None and index.root == place and is_local(place) and os.access(place, os.W_OK):
            index_folder = place / OWN_FOLDER / "search"
        if index_folder is None:
            self._scratch = TemporaryDirectory(ignore_cleanup_errors=True)
        self._root = index.root
        self._shards, problems = current_shards(index, Path(index_folder or self._scratch.name), progress)
        self.problems: list[StoreError] = index.problems + problems  # of the stores that are left out
        if not self._shards:
            raise problems[0]

    def by_text(self, text: str, count: int = 10) -> list[Hit]:
        if not text.strip():
            raise UsageError("the phrase to search for is empty")
        rows: list[Row] = []
        for row in self._nearest(self._model.text_tower.embed([text])[0], 20 * count):
            if len(rows) < count and not any(_is_repeat(row, other) for other in rows):
                rows.append(row)
        return list(map(self._hit, rows))

    def by_image(self, image: Where | np.ndarray, count: int = 10) -> list[Hit]:
        """`image` is a file or (H, W, 3) uint8 RGB, at any size. A whole screen is matched best."""
        picture = Picture.of(image if isinstance(image, np.ndarray) else _read_image(locate(image)))
        overview = self._model.embed_image(picture.rgb((OVERVIEW_PX, OVERVIEW_PX)))
        rough = list(map(self._hit, self._nearest(overview, max(count, 50 * COMPARED_STORES))))
        stores = map(StoreReader, dict.fromkeys(hit.store for hit in rough))
        alike = (store for store in stores if _same_shape(store, picture))
        cells: dict[tuple[int, int, int], np.ndarray] = {}
        exact: list[Hit] = []
        for _, store in zip(range(COMPARED_STORES), alike, strict=False):
            shape = store.grid.columns, store.grid.rows, store.grid.cell_px
            if shape not in cells:
                cells[shape] = self._model.embedder.embed(list(store.grid.images(picture))).astype(np.float32)
            exact += _by_cells(store, cells[shape], count)
        return heapq.nlargest(count, exact, key=lambda hit: hit.score) or rough[:count]

    def _nearest(self, query: np.ndarray, count: int) -> list[Row]:
        rows = (row for shard in self._shards for row in shard.nearest(query, count))
        return heapq.nlargest(count, rows, key=lambda row: row.score)

    def _hit(self, row: Row) -> Hit:
        return Hit(self._root / row.store, row.time_s, row.end_s, row.score)


def search(
    folder: Where, text: str | None = None, *, image: Where | np.ndarray | None = None, count: int = 10
) -> list[Hit]:
    """One query, best hit first. Use a `Searcher` for several."""
    if (text is None) == (image is None):
        raise UsageError("give either a phrase or an image to search for")
    searcher = Searcher(folder)
    return searcher.by_text(text or "", count) if image is None else searcher.by_image(image, count)


def _is_repeat(row: Row, other: Row) -> bool:
    return row.store == other.store and (abs(row.time_s - other.time_s) <= APART_S or row.vector @ other.vector > ALIKE)


def _read_image(path: Path) -> np.ndarray:
    try:
        with path.open("rb") as file, Image.open(file, formats=["PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF"]) as image:
            return np.asarray(image.convert("RGB"))
    except (OSError, Image.DecompressionBombError) as error:
        raise PegasusError(
            f"{path}: not an image that can be read: {getattr(error, 'strerror', None) or error}"
        ) from error


def _same_shape(store: StoreReader, picture: Picture) -> bool:
    return abs(math.log(store.grid.width * picture.box.height / (store.grid.height * picture.box.width))) < SAME_SHAPE


def _by_cells(store: StoreReader, cells: np.ndarray, count: int) -> Iterator[Hit]:
    """The store's screens that agree best, place by place. Neighbouring screens often differ in one cell."""
    steps, ids = named(store.read("steps")), store.read("rows")[:, EMBEDDING_ROWS, : len(cells)]
    cosines = cv2.multiply(store.read("embeddings"), 1.0, dtype=cv2.CV_32F) @ cells.T
    changes = np.flatnonzero(np.any(np.diff(ids, axis=0, prepend=-1), axis=1))
    # By the root mean square, one cell that is plainly wrong outweighs the noise of many.
    scores = 1 - np.sqrt(np.square(1 - cosines[ids[changes], np.arange(len(cells))]).mean(axis=1))
    times_s, ends_s = settled_s(steps)[changes], np.append(steps["time_s"][changes[1:]], store.record.duration_s)
    for best in np.argsort(-scores, kind="stable")[:count]:
        yield Hit(store.path, float(times_s[best]), float(max(ends_s[best], times_s[best])), float(scores[best]))
