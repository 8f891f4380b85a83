"""Carry `TokenDataset`'s batches from a DataLoader's workers through shared memory that is used again.

Torch gives each tensor of each batch new shared memory, whose pages cost more than reading the tokens does. Here the
receiver copies a batch out as it arrives, so no tensor that a user holds is ever written over.
"""

from collections.abc import Callable, Mapping
from multiprocessing.reduction import ForkingPickler
from types import MappingProxyType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import default_collate, get_worker_info
from torch.utils.data._utils.collate import default_collate_fn_map  # its docs name this as the way to extend it

from pegasus.memory import keep_freed_memory

ALIGNMENT_BYTES = 64
FREE, IN_TRANSIT = 0, 1  # a block's first byte
type _Place = tuple[tuple[int, ...], np.dtype, int]  # shape, type, and offset in a block
_blocks: list[Tensor] = []  # as many as this worker has had batches in transit


class Item(dict[str, Any]):
    """Marks a dict for `_collate`."""


class _Batch(dict[str, Any]):
    # The tensors as they were made, since a user's `collate_fn` may replace entries, or build another of this type.
    stacked: Mapping[str, Tensor] = MappingProxyType({})


def _collate(items: list[Item], **_options: object) -> dict[str, Any]:
    if get_worker_info() is None:
        return default_collate([dict(item) for item in items])
    batch, columns = _Batch(), {name: [item[name] for item in items] for name in items[0]}
    batch.stacked = {
        name: torch.from_numpy(np.stack(column)) for name, column in columns.items() if type(column[0]) is np.ndarray
    }
    for name, column in columns.items():
        batch[name] = batch.stacked[name] if name in batch.stacked else default_collate(column)
    return batch


def _send(batch: _Batch) -> tuple[Callable[..., dict[str, Any]], tuple]:
    arrays = {name: tensor.numpy(force=True) for name, tensor in batch.stacked.items() if batch.get(name) is tensor}
    places, size_bytes = dict[str, _Place](), ALIGNMENT_BYTES
    for name, array in arrays.items():
        places[name] = array.shape, array.dtype, size_bytes
        size_bytes += array.nbytes + -array.nbytes % ALIGNMENT_BYTES
    block = next((block for block in _blocks if block[0] == FREE and len(block) >= size_bytes), None)
    if block is None:
        _blocks.append(block := torch.empty(size_bytes, dtype=torch.uint8).share_memory_())
    block[0] = IN_TRANSIT
    for name, array in arrays.items():
        _view(block, *places[name])[...] = array
    return _receive, (block, places, dict(batch) | dict.fromkeys(arrays))


def _receive(block: Tensor, places: dict[str, _Place], others: dict[str, Any]) -> dict[str, Any]:
    keep_freed_memory()
    batch = others | {name: torch.from_numpy(_view(block, *place).copy()) for name, place in places.items()}
    block[0] = FREE
    return batch


def _view(block: Tensor, shape: tuple[int, ...], dtype: np.dtype, offset: int) -> np.ndarray:
    return np.ndarray(shape, dtype, block.numpy(), offset)


default_collate_fn_map[Item] = _collate
ForkingPickler.register(_Batch, _send)
