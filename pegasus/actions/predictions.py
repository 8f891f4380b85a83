"""The file of predicted actions beside a store: a header line, then a line for each action."""

from pathlib import Path
from typing import Any

import msgspec

from pegasus.actions.log import Action
from pegasus.errors import StoreError
from pegasus.store.format import SUFFIX, Record

PREDICTIONS_VERSION = 1
PREDICTIONS_SUFFIX = ".predicted.jsonl"
WHOLE_NUMBERS = ("x", "y", "x_end", "y_end", "dx", "dy")


class Origin(msgspec.Struct, frozen=True):
    """What predictions were made from. They are made again when any of it changes."""

    pegasus_predictions: int
    idm: str
    text_read: bool
    events_crc32: list[int]


def predictions_path(store: Path) -> Path:
    return store.with_name(store.name.removesuffix(SUFFIX) + PREDICTIONS_SUFFIX)


def action_row(action: Action) -> dict[str, Any]:
    """Every row has a place, which is null for the keyboard."""
    row = dict.fromkeys(("time_s", "end_s", "type", "x", "y", "confidence")) | msgspec.to_builtins(action)
    return row | {name: int(row[name]) for name in WHOLE_NUMBERS if row.get(name) is not None and row[name] % 1 == 0}


def encode_predictions(origin: Origin, actions: list[Action]) -> bytes:
    return msgspec.json.Encoder().encode_lines([origin, *map(action_row, actions)])


def read_predictions(store: Path, record: Record) -> tuple[Origin, list[Action]] | None:
    """None if there are none, or they were made for other events."""
    path = predictions_path(store)
    try:
        header, _, lines = path.read_bytes().partition(b"\n")
        origin = msgspec.json.decode(header, type=Origin)
        if origin.pegasus_predictions != PREDICTIONS_VERSION:
            raise StoreError(f"{path}: predictions of version {origin.pegasus_predictions} need a newer Pegasus")
        actions = msgspec.json.Decoder(Action).decode_lines(lines)
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, msgspec.ValidationError, IsADirectoryError, RecursionError) as error:
        raise StoreError(f"{path}: not predictions as Pegasus wrote them; move it away first") from error
    return (origin, actions) if origin.events_crc32 == record.arrays["steps"].crc32 else None
