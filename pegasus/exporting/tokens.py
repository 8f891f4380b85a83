"""Tokens as safetensors files and as WebDataset shards."""

import io
import json
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from pegasus.dataset import TokenDataset
from pegasus.errors import UsageError
from pegasus.recording import Recording
from pegasus.store.format import SUFFIX
from pegasus.store.layouts import Layout
from pegasus.store.sequence import Sequence
from pegasus.tokens.steps import KINDS

END_BYTES = 2 * tarfile.BLOCKSIZE


def safetensors_bytes(name: str, recording: Recording, layout: Layout) -> bytes:
    sequence, record = recording.sequence(layout), recording.record
    about = _about(name, sequence) | {"backbone": record.backbone.fingerprint, "heads": record.heads}
    return save(_arrays(sequence), {"pegasus": json.dumps(about)})


def samples(dataset: TokenDataset) -> Iterator[bytes]:
    """For each window, its two members of a tar file. A key may hold no dot, so the name is in the JSON."""
    names, table = dataset.index.names, dataset.index.table
    fingerprints = {column: table[column][0].as_py() for column in ("backbone", "heads")}
    for item in range(len(dataset)):
        row, sequence = dataset.window(item)
        arrays = io.BytesIO()
        np.savez(arrays, allow_pickle=False, **_arrays(sequence))
        about = json.dumps(_about(names[row].removesuffix(SUFFIX), sequence) | fingerprints)
        yield _member(f"{item:09d}.json", about.encode()) + _member(f"{item:09d}.npz", arrays.getvalue())


def write_shards(members: Iterable[bytes], folder: Path, shard_bytes: int) -> list[Path]:
    """No shard is larger than `shard_bytes`."""
    shards: list[Path] = []
    room_bytes = 0
    for sample in members:
        if len(sample) + END_BYTES > shard_bytes:
            raise UsageError(
                f"a shard of {shard_bytes:,} bytes cannot hold a window of {len(sample):,}; lower --max-tokens"
            )
        if len(sample) > room_bytes:
            shards.append(folder / f"shard-{len(shards):06d}.tar")
            room_bytes = shard_bytes - END_BYTES
        with shards[-1].open("ab") as file:
            room_bytes -= file.write(sample)
    for shard in shards:
        with shard.open("ab") as file:
            file.write(bytes(END_BYTES))
    return shards


def _member(name: str, data: bytes) -> bytes:
    header = tarfile.TarInfo(name)
    header.size = len(data)
    return header.tobuf() + data + bytes(-len(data) % tarfile.BLOCKSIZE)


def _arrays(sequence: Sequence) -> dict[str, np.ndarray]:
    arrays = {name: getattr(sequence, name) for name in ("time_s", "box", "event")}
    return {"tokens": sequence.tokens.astype(np.float16), "kind": sequence.kind_index, **arrays}


def _about(name: str, sequence: Sequence) -> dict[str, Any]:
    size = {"width": sequence.grid.width, "height": sequence.grid.height}
    return {"recording": name, "layout": sequence.layout, "kinds": KINDS, **size}
