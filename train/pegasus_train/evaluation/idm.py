"""Score an IDM on labelled recordings."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from pegasus.actions.idm.checkpoint import Checkpoint
from pegasus.actions.idm.labelling import Predictor
from pegasus.actions.labels import read_header
from pegasus.actions.log import Action
from pegasus.actions.ocr import has_ocr
from pegasus.actions.splits import SPLITS, Split
from pegasus.recording import Recording
from pegasus_train.corpus import labelled_stores
from pegasus_train.evaluation.idm_scores import (
    MATCH_S,
    Pair,
    logged_actions,
    pair_actions,
    precision_by_confidence,
    score_pairs,
    share,
)


def evaluate_idm(
    folder: Path,
    work: Path,
    *,
    idm: str | None = None,
    split: Split | None = None,
    read_text: bool = True,
    video: Path | None = None,
) -> dict[str, Any]:
    """The scores of all recordings, then of each group that the recording maker's descriptions set apart."""
    predictor = Predictor(Checkpoint.find(idm), read_text, video)
    pairs: list[Pair] = []
    groups: dict[str, list[Pair]] = defaultdict(list)
    invented: list[bool] = []
    stores = logged_stores(folder, work, split)
    for recording in map(Recording, tqdm(stores, "labels", leave=False, disable=None)):
        logged, predicted = logged_actions(recording), predictor.actions(recording)
        pairs += (own := pair_actions(logged, predicted, recording.size))
        invented += _invented(recording, logged, own)
        if group := _group(recording):
            groups[group] += own
    scores = {name: score_pairs(own) for name, own in {"": pairs, **groups}.items()}
    for each in scores.values():
        each["typed_characters"] = each["typed_characters"] if read_text and has_ocr() else None
    return {
        "recordings": len(stores),
        **scores.pop(""),
        "events_with_no_action": len(invented),
        "of_those_given_one": share(invented),
        "by_confidence": precision_by_confidence(pairs),
        "groups": dict(sorted(scores.items())),
    }


def logged_stores(folder: Path, work: Path, split: Split | None) -> list[Path]:
    """Predicted labels are no truth to score against."""
    stores = labelled_stores(folder, work / "test", [split] if split else SPLITS, text="all")
    return [store for store in stores if (header := read_header(store)) and not header.predicted]


def _invented(recording: Recording, logged: list[Action], pairs: list[Pair]) -> list[bool]:
    """For each event that no logged action is under way in or just before, whether an action was predicted in it."""
    starts_s, ends_s = np.array([(action.time_s, action.end_s) for action in logged]).reshape(-1, 2).T
    extra_s = np.array([pair.predicted.time_s for pair in pairs if pair.predicted and not pair.logged])
    spans_s = np.array([(event.start_s, event.end_s) for event in recording.events]).reshape(-1, 2)
    # A predicted time may come a little before its event, so each goes to the nearest one.
    outside_s = np.maximum(spans_s[:, :1] - extra_s, extra_s - spans_s[:, 1:])
    given = set(outside_s.argmin(axis=0).tolist()) if outside_s.size else set()
    return [
        index in given
        for index, (start_s, end_s) in enumerate(spans_s)
        if not ((starts_s < end_s + MATCH_S / 4) & (ends_s > start_s - MATCH_S)).any()
    ]


def _group(recording: Recording) -> str | None:
    source = recording.record.source
    path = (recording.path.parent / source.path).with_suffix(".meta.json") if source else None
    about = json.loads(path.read_bytes()) if path and path.is_file() else {}
    if "pace" not in about:
        return None
    return f"{about['pace']} pace" if about.get("pointer_drawn", True) else "no pointer drawn"
