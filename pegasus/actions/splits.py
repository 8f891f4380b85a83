"""Train, validation and test splits that adding files never reshuffles."""

import hashlib
from itertools import pairwise
from typing import Literal, get_args

import numpy as np

from pegasus.actions.log import ActionLog

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)
UPPER_SHARES = (0.8, 0.9, 1.0)
RHYTHM_ACTIONS = range(3, 33)  # fewer would not tell recordings apart


def split_keys(video_sha256: str, log: ActionLog | None, group: str | None) -> list[str]:
    """What a recording shares with those that must stay with it. The first decides its own split.

    A copy that was compressed again has other bytes, but its log has the same rhythm.
    """
    keys = [f"group {group}"] if group else []
    if log and len(log.actions) >= RHYTHM_ACTIONS[0]:
        pairs = pairwise(log.actions[: RHYTHM_ACTIONS[-1]])
        keys.append("rhythm " + " ".join(f"{new.type} {new.time_s - old.time_s + 1e-5:.3f}" for old, new in pairs))
    return [hashlib.sha256(key.encode(errors="replace")).hexdigest()[:16] for key in [*keys, f"video {video_sha256}"]]


def assign_splits(keys: list[list[str]], predicted: list[bool] | bool = False) -> list[Split | None]:
    """Recordings that share any key all get the most held-out of their own splits, so none ever leaves the test.

    Predicted labels are only ever trained on, so they are in `train`, or in no split if their kin are held out.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    numbers: dict[str, int] = {}
    links = [(row, numbers.setdefault(key, len(keys) + len(numbers))) for row, own in enumerate(keys) for key in own]
    if not links:
        return []
    graph = coo_array((np.ones(len(links)), tuple(np.array(links).T)), shape=(len(keys) + len(numbers),) * 2)
    family = connected_components(graph, directed=False)[1][: len(keys)]
    held_out = np.zeros(family.max() + 1, int)
    drawn = np.searchsorted(UPPER_SHARES, [int(own[0], 16) / 16**16 for own in keys])
    np.maximum.at(held_out, family, np.where(predicted, 0, drawn))
    return [
        None if index and guessed else SPLITS[index] for index, guessed in np.broadcast(held_out[family], predicted)
    ]
