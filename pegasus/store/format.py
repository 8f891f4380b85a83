"""What a store holds. docs/format.md says the same for people who read stores with other tools."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec

from pegasus.errors import NotAStoreError, StoreError
from pegasus.tokens.positions import Basis

FORMAT_VERSION = 1
SUFFIX = ".zarr"
BUILT_IN_DETECTOR = "pegasus"
RECORD_NAME = "zarr.json"
ARRAY_NAMES = ("steps", "rows", "trace", "tokens", "deltas", "basis", "embeddings", "pooled", "pixels")
MAX_RECORD_BYTES = 16 << 20
MAX_EMBEDDING_WIDTH = 8192
MAX_SIDE_PX = 32_768

State = Literal["writing", "complete", "partial"]


class Source(msgspec.Struct, frozen=True):
    path: str  # relative to the folder that holds the store
    size_bytes: int
    modified_s: float
    sha256: str


class BackboneInfo(msgspec.Struct, frozen=True):
    name: str
    fingerprint: str
    width: int
    device: str
    precision: str


class Counts(msgspec.Struct):
    steps: int = 0
    events: int = 0
    cuts: int = 0
    continuous_s: float = 0.0  # time spent in events that were cut into pieces
    embeddings: int = 0
    tokens_full: int = 0
    tokens_compact: int = 0


class Extent(msgspec.Struct, frozen=True):
    """The committed part of an array."""

    rows: int
    crc32: list[int]  # of each chunk's committed rows


class Record(msgspec.Struct, kw_only=True):
    """The commit record. It is written last, and nothing beyond what it lists is part of the store."""

    state: State
    duration_s: float
    damage: str | None = None  # why the state is "partial"
    size_changes_s: list[float] = []
    source: Source | None = None
    grid: dict[str, Any]
    settings: dict[str, Any]
    detector: str
    backbone: BackboneInfo
    heads: str | None  # their fingerprint; None if the store has embeddings only
    counts: Counts
    arrays: dict[str, Extent]


@dataclass(frozen=True)
class Provenance:
    """What made a store's contents."""

    settings: dict[str, Any]
    detector: str
    backbone: BackboneInfo
    heads: str | None
    basis: Basis | None


@dataclass(frozen=True)
class ArraySpec:
    dtype: str
    row_shape: tuple[int, ...]
    chunk_rows: int


def encode_record(record: Record) -> bytes:
    """The root group's whole metadata file."""
    fields = msgspec.to_builtins(record)
    attributes = {"pegasus_format": FORMAT_VERSION, "record": fields, "record_crc32": _checksum(fields)}
    return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes}, indent=1).encode()


def read_record(store: Path) -> Record:
    try:
        with (store / RECORD_NAME).open("rb") as file:
            text = file.read(64 << 10)
            text += file.read(MAX_RECORD_BYTES) if len(text) == 64 << 10 else b""
    except (FileNotFoundError, NotADirectoryError) as error:
        cause = "not a Pegasus store, or one that was never finished" if store.exists() else "no such store"
        raise NotAStoreError(f"{store}: {cause}") from error
    except OSError as error:
        raise StoreError(f"{store}: cannot be read: {error.strerror or error}") from error
    try:
        attributes = json.loads(text).get("attributes", {})
        version = attributes.get("pegasus_format")
        if version is None:
            raise NotAStoreError(f"{store}: a Zarr store that Pegasus did not write")
        if version != FORMAT_VERSION:
            raise StoreError(f"{store}: format {version} needs a newer Pegasus; this one reads {FORMAT_VERSION}")
        if attributes["record_crc32"] != _checksum(attributes["record"]):
            raise StoreError(f"{store}: damaged: the commit record does not match its checksum")
        return msgspec.convert(attributes["record"], Record)
    except (ValueError, KeyError, AttributeError, RecursionError, msgspec.ValidationError) as error:
        raise StoreError(f"{store}: damaged: the commit record cannot be read: {error}") from error


def _checksum(fields: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(fields, sort_keys=True).encode())
