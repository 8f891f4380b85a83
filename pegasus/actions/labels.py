"""The labels file beside a store: a header line, then the trajectory."""

from collections import Counter
from pathlib import Path
from typing import Literal

import msgspec

from pegasus.actions.placing import Entry
from pegasus.errors import StoreError
from pegasus.locations import Where, locate
from pegasus.store.format import SUFFIX, Record, read_record

LABELS_VERSION = 1
LABELS_SUFFIX = ".labels.jsonl"


class Header(msgspec.Struct, kw_only=True):
    pegasus_labels: int
    status: Literal["labelled", "unlabelled", "left out"]
    cause: str | None = None  # why it was left out
    predicted: bool = False  # its actions come from an IDM
    recorder: str | None = None
    task: str | None = None
    offset_s: float | None = None  # video time is offset_s + rate * (log time - log_origin_s - earlier pauses)
    rate: float | None = None
    log_origin_s: float | None = None
    confidence: float | None = None
    counts: dict[str, int] = {}
    split_keys: list[str]
    events_crc32: list[int]  # of the store's steps, which the entries refer to
    inputs: str  # a digest of the log and the options


def labels_path(store: Path) -> Path:
    return store.with_name(store.name.removesuffix(SUFFIX) + LABELS_SUFFIX)


def encode_labels(header: Header, entries: list[Entry]) -> bytes:
    return msgspec.json.Encoder().encode_lines([header, *entries])


def read_header(store: Path) -> Header | None:
    """None if the store has no labels file."""
    path = labels_path(store)
    try:
        with path.open("rb") as file:
            header = msgspec.json.decode(file.readline(1 << 20), type=Header)
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, msgspec.ValidationError, IsADirectoryError) as error:
        raise StoreError(f"{path}: not labels that Pegasus wrote; move it away first") from error
    if header.pegasus_labels != LABELS_VERSION:
        raise StoreError(f"{path}: labels of version {header.pegasus_labels} need a newer Pegasus")
    return header


def read_trajectory(store: Where, record: Record | None = None) -> list[Entry]:
    """A store's events and actions, in the order that replays them."""
    path = locate(store)
    record, header = record or read_record(path), read_header(path)
    if header is None or header.events_crc32 != record.arrays["steps"].crc32:
        raise StoreError(f"{path}: its labels are missing or were made for other events; run `pegasus dataset`")
    try:
        entries = msgspec.json.Decoder(Entry).decode_lines(labels_path(path).read_bytes().partition(b"\n")[2])
    except (msgspec.DecodeError, msgspec.ValidationError) as error:
        raise StoreError(f"{labels_path(path)}: damaged: {error}") from error
    if count_entries(entries) != header.counts:
        raise StoreError(f"{labels_path(path)}: damaged: its lines do not add up to its header's counts")
    return entries


def count_entries(entries: list[Entry]) -> dict[str, int]:
    labels = Counter(entry.label for entry in entries if entry.event is not None)
    actions = [action for entry in entries for action in entry.actions]
    return {
        "events": labels.total(),
        "events_with_actions": labels["action"],
        **{f"events_{label}": labels[label] for label in ("continued", "none", "unlabelled", "late")},
        "actions": len(actions),
        "actions_without_event": sum(len(entry.actions) for entry in entries if entry.event is None),
        "actions_outside": sum(action.outside for action in actions),
        "texts_kept": sum(action.text is not None for action in actions),
        "texts_masked": sum(action.masked for action in actions),
    }
