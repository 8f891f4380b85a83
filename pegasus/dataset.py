"""Windows of tokens from a folder of stores, for torch's DataLoader."""

import warnings
from collections import OrderedDict
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute

from pegasus.actions.labels import read_trajectory
from pegasus.actions.placing import Entry
from pegasus.actions.serving import folder_splits, has_labels, label_arrays
from pegasus.actions.splits import SPLITS, Split
from pegasus.boundaries.regions import MAX_BOXES
from pegasus.errors import NotAStoreError, StoreError
from pegasus.locations import Where, locate
from pegasus.memory import keep_freed_memory
from pegasus.store.index import Index, read_index
from pegasus.store.layouts import Layout, check_layout, present_slots
from pegasus.store.reader import StoreReader
from pegasus.store.sequence import Sequence, build_sequence
from pegasus.store.tables import named
from pegasus.tokens.positions import Basis
from pegasus.tokens.steps import NONE, SUMMARIES, TOKEN_WIDTH

DEFAULT_MAX_TOKENS = 2048
OPEN_STORES = 8


class _OpenStore(NamedTuple):
    store: StoreReader
    entries: list[Entry]  # for each event


class TokenDataset:
    """A map-style dataset. Windows hold `events` events each, or as many as surely fit in `max_tokens`.

    An item is a dict of NumPy arrays, padded to `length` rows: `tokens`, `mask`, `kind` (an index into `KINDS`),
    `time_s`, `box` (fractions of the frame) and `event`; and `recording`, its row in `index`.
    `where` is a pyarrow expression over the index's columns. Ranks get equal shares, as distributed training needs,
    so up to `world_size - 1` windows are served twice.
    """

    def __init__(
        self,
        folder: Where,
        *,
        layout: Layout = "full",
        events: int | None = None,
        max_tokens: int | None = None,
        where: pyarrow.compute.Expression | None = None,
        split: Split | None = None,
        labels: bool = True,
        half: bool = False,
        shuffle: bool = False,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        check_layout(layout)
        if events is not None and (max_tokens is not None or events < 1):
            raise ValueError(f"give a positive number of events or max_tokens, not both: got {events} and {max_tokens}")
        if not 0 <= rank < world_size:
            raise ValueError(f"rank must be 0 to {world_size - 1}, not {rank}")
        index = read_index(locate(folder))
        self._labelled = split is not None or (labels and has_labels(index.root))
        self.index = _usable(_in_split(index, split) if self._labelled else index, where)
        self.layout, self._events, self._dtype = layout, events, np.float16 if half else np.float32
        self._shuffle, self._seed, self._rank, self._world_size = shuffle, seed, rank, world_size
        column = {name: self.index.table[name].to_numpy() for name in ("cells", "events", "steps", f"tokens_{layout}")}
        cells = int(column["cells"].max())
        opening, largest_step = cells + 2, cells + MAX_BOXES + SUMMARIES + 1
        if events:
            self.length = opening + events * largest_step + 2 * events  # the last is room for idle keyframes
            windows = -(-column["events"] // events)
        else:
            self.length = DEFAULT_MAX_TOKENS if max_tokens is None else max_tokens
            # A step belongs to the window in which its last token falls, so the index alone says how many there are.
            self._stride = self.length - opening - largest_step
            if self._stride < largest_step:
                raise ValueError(f"max_tokens must be at least {opening + 2 * largest_step}, not {max_tokens}")
            windows = -(-(column[f"tokens_{layout}"] - column["cells"] - 2) // self._stride)
        self._most_events = events or (self.length - opening) // (SUMMARIES + 1)
        self._firsts = np.concatenate([[0], np.cumsum(np.maximum(windows, 1))])
        self._open: OrderedDict[int, _OpenStore] = OrderedDict()
        self._edges: dict[int, np.ndarray] = {}
        self._basis: Basis | None = None
        self.set_epoch(0)

    def set_epoch(self, epoch: int) -> None:
        """Shuffle anew. Call it on every rank before each epoch."""
        count = int(self._firsts[-1])
        order = np.random.default_rng([self._seed, epoch]).permutation(count) if self._shuffle else np.arange(count)
        self._order = np.resize(order, -(-count // self._world_size) * self._world_size)[self._rank :: self._world_size]

    def __len__(self) -> int:
        return len(self._order)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_open": OrderedDict()}

    def __getitem__(self, item: int) -> dict[str, Any]:
        recording, sequence, tokens = self._read(item)
        arrays = {
            "mask": np.ones(len(sequence), bool),
            "kind": sequence.kind_index.astype(np.int64),
            "time_s": sequence.time_s,
            "box": sequence.box_shares,
            "event": sequence.event,
        }
        padded = {name: _padded(array, self.length, NONE if name == "event" else 0) for name, array in arrays.items()}
        padded = {"tokens": tokens, **padded, "recording": np.array(recording)}
        if not self._labelled:
            return padded
        entries = self._opened(recording).entries
        events = np.unique(sequence.event[sequence.event != NONE])
        return padded | label_arrays([entries[event] for event in events], self._most_events)

    def __getitems__(self, items: list[int]) -> list[Any]:
        """What a DataLoader calls. A subclass may serve something other than dicts."""
        from pegasus.batches import Item

        return [Item(served) if type(served) is dict else served for served in map(self.__getitem__, items)]

    def window(self, item: int) -> tuple[int, Sequence]:
        """An item's row in `index`, and its sequence without padding."""
        return self._read(item)[:2]

    def _read(self, item: int) -> tuple[int, Sequence, np.ndarray]:
        """The last is the padded tokens, which are gathered in place to spare a copy."""
        number, tokens = self._order[item], np.empty((self.length, TOKEN_WIDTH), self._dtype)
        recording = int(np.searchsorted(self._firsts, number, side="right")) - 1
        store = self._opened(recording).store
        first, stop = self._edges[recording][number - self._firsts[recording] :][:2].tolist()
        self._basis = self._basis or store.basis  # all stores have the same heads
        sequence = build_sequence(store, store.grid, self._basis, self.layout, first, stop, out=tokens)
        if len(sequence) > self.length:
            sequence = _fewer_keyframes(sequence, self.length)
            tokens[: len(sequence)] = sequence.tokens
        tokens[len(sequence) :] = 0
        return recording, sequence, tokens

    def _opened(self, recording: int) -> _OpenStore:
        if recording not in self._open:
            keep_freed_memory()
            store, table = StoreReader(self.index.store(recording), thorough=False), self.index.table
            if (store.record.counts.steps, store.record.heads) != (
                table["steps"][recording].as_py(),
                table["heads"][recording].as_py(),
            ):
                raise StoreError(f"{store.path}: it has changed since the folder's index was read; run `pegasus index`")
            if recording not in self._edges:
                self._edges[recording] = self._window_edges(store, np.diff(self._firsts[recording:][:2])[0])
            trajectory = read_trajectory(store.path, store.record) if self._labelled else []
            entries = [entry for entry in trajectory if entry.event is not None]
            self._open[recording] = _OpenStore(store, entries)
            if len(self._open) > OPEN_STORES:
                self._open.popitem(last=False)
        return self._open[recording]

    def _window_edges(self, store: StoreReader, windows: int) -> np.ndarray:
        """The step at which each window begins, and the end."""
        steps, later = store.read("steps"), np.arange(1, windows)
        if self._events:
            inner = np.flatnonzero(named(steps)["event"] != NONE)[later * self._events]
        else:
            ends = np.cumsum(present_slots(steps, store.read("rows"), store.grid, self.layout)[1:].sum(axis=1))
            inner = 1 + np.searchsorted(ends, later * self._stride, side="right")
        return np.concatenate([[1], inner, [len(steps)]])


def _usable(index: Index, where: pyarrow.compute.Expression | None) -> Index:
    folder = index.root
    for problem in index.problems:
        if not isinstance(problem, NotAStoreError) or not len(index.table):
            raise problem
        warnings.warn(f"left out: {problem}", stacklevel=3)
    table = index.table if where is None else index.table.filter(where)
    if not len(table):
        raise StoreError(f"{folder}: no stores{'' if where is None else f' that match {where}'}, or none in that split")
    for column in ("backbone", "heads"):
        if len(fingerprints := table[column].unique()) > 1:
            paths = [table["path"][table[column].to_pylist().index(each)] for each in fingerprints.to_pylist()[:2]]
            raise StoreError(
                f"{folder}: {paths[0]} and {paths[1]} differ in their {column}, so their tokens cannot be mixed"
            )
    return Index(index.root, table, [])


def _in_split(index: Index, split: Split | None) -> Index:
    """Recordings that were left out, or have no labels file yet, are in no split."""
    if split not in (None, *SPLITS):
        raise ValueError(f"split must be one of {', '.join(SPLITS)}, not {split!r}")
    splits = folder_splits(index.root, index.names)
    if not splits:
        raise StoreError(f"{index.root}: it has no labels; run `pegasus dataset`")
    table = index.table.filter([splits.get(name) in ([split] if split else SPLITS) for name in index.names])
    return Index(index.root, table, index.problems)


def _fewer_keyframes(sequence: Sequence, length: int) -> Sequence:
    """Thin out the idle steps of a window whose events lie far apart. Each has a keyframe and a separator."""
    idle = np.unique(sequence.step[(sequence.event == NONE) & (sequence.step > 0)])
    dropped = idle[np.linspace(0, len(idle), -(-(len(sequence) - length) // 2), endpoint=False).astype(int)]
    return sequence.select(np.flatnonzero(~np.isin(sequence.step, dropped)))


def _padded(array: np.ndarray, length: int, value: int) -> np.ndarray:
    padded = np.empty((length, *array.shape[1:]), array.dtype)
    padded[: len(array)], padded[len(array) :] = array, value
    return padded
