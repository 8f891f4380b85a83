"""A dataset's labels, as `TokenDataset` serves them."""

from pathlib import Path

import msgspec
import numpy as np

from pegasus.actions.keys import KEYS, MODIFIERS, UNKNOWN
from pegasus.actions.labels import read_header
from pegasus.actions.log import ACTION_TYPES
from pegasus.actions.placing import Entry
from pegasus.actions.splits import Split, assign_splits
from pegasus.locations import list_folder
from pegasus.store.index import OWN_FOLDER

REPORT_NAME = "dataset"
MAX_ACTIONS = 4  # of one event, in the arrays; `actions` has them all
LABEL_TYPES = ("none", *ACTION_TYPES)


def has_labels(folder: Path) -> bool:
    own = folder / OWN_FOLDER
    return own.is_dir() and any(name.startswith(REPORT_NAME) for name, _ in list_folder(own))


def folder_splits(folder: Path, stores: list[str]) -> dict[str, Split | None]:
    """The split of each store that has a labels file; None if it was left out."""
    headers = {name: header for name in stores if (header := read_header(folder / name))}
    splits = assign_splits(
        [header.split_keys for header in headers.values()], [header.predicted for header in headers.values()]
    )
    return {
        name: None if headers[name].status == "left out" else split for name, split in zip(headers, splits, strict=True)
    }


def label_arrays(entries: list[Entry], length: int) -> dict[str, np.ndarray | str]:
    """For the entries of a window's events, arrays of `length` events and `MAX_ACTIONS` actions each."""
    shape = length, MAX_ACTIONS
    arrays = {
        "label_event": np.full(length, -1),
        "label_mask": np.zeros(length, bool),
        "label_predicted": np.zeros(length, bool),
        "action_type": np.zeros(shape, np.int64),
        "action_time_s": np.zeros((*shape, 2)),
        "action_xy": np.zeros((*shape, 4), np.float32),
        "action_xy_mask": np.zeros((*shape, 4), bool),
        "action_scroll": np.zeros((*shape, 2), np.float32),
        "action_key": np.full(shape, -1),
        "action_modifiers": np.zeros((*shape, len(MODIFIERS)), bool),
    }
    for row, entry in enumerate(entries):
        arrays["label_event"][row], arrays["label_mask"][row] = entry.event, entry.label in ("action", "none")
        arrays["label_predicted"][row] = any(action.confidence is not None for action in entry.actions)
        for column, action in enumerate(entry.actions[:MAX_ACTIONS]):
            places = action.x, action.y, action.x_end, action.y_end
            values = {
                "action_type": LABEL_TYPES.index(action.type),
                "action_time_s": (action.time_s, action.end_s),
                "action_xy": [place or 0 for place in places],
                "action_xy_mask": [place is not None and not action.outside for place in places],
                "action_scroll": (action.dx, action.dy),
                "action_key": KEYS.index(action.key if action.key in KEYS else UNKNOWN) if action.key else -1,
                "action_modifiers": [modifier in action.modifiers for modifier in MODIFIERS],
            }
            for name, value in values.items():
                arrays[name][row, column] = value
    return {**arrays, "actions": msgspec.json.encode(entries).decode()}
