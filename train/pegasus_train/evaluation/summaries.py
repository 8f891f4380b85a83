"""Whether an event's two summaries say which application it was in, and what happened."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pegasus.errors import PegasusError
from pegasus.recording import Recording
from pegasus.tokens.steps import SUMMARIES, TOKEN_WIDTH
from pegasus_train.evaluation.events_labels import LOG_SUFFIX, match_events, read_actions

MAX_EVENTS = 3000
PROBE_FOLDS = 5
MIN_PROBE_EVENTS = 20


class _Description(msgspec.Struct):
    application: str | None = None


@dataclass(frozen=True)
class EventVectors:
    """One row for each event."""

    summaries: np.ndarray
    means: np.ndarray  # of its other tokens in the full layout
    changed_means: np.ndarray  # the same in the compact layout
    application: np.ndarray
    recording: np.ndarray
    action: np.ndarray  # "" where no logged action answers it


def score_summaries(recordings: list[tuple[Recording, Path]]) -> dict[str, Any]:
    events = event_vectors(recordings)
    pairs = np.triu_indices(len(events.application), 1)
    same = (events.application[:, None] == events.application)[pairs]
    across = (events.recording[:, None] != events.recording)[pairs]
    scores: dict[str, Any] = {}
    for suffix, vectors in (("", events.summaries), ("_mean_pooling", events.means)):
        cosines = (vectors @ vectors.T / np.outer(*[np.linalg.norm(vectors, axis=1)] * 2))[pairs]
        scores[f"summary_auc{suffix}"] = _auc(same, cosines)
        scores[f"summary_auc_across_recordings{suffix}"] = _auc(same[across], cosines[across])
    labelled = events.action != ""
    labels = events.action[labelled], events.application[labelled]
    return scores | {
        "summary_applications": len(set(events.application)),
        "action_probe": probe(events.summaries[labelled], *labels),
        "action_probe_mean_pooling": probe(events.means[labelled], *labels),
        "action_probe_mean_of_changed": probe(events.changed_means[labelled], *labels),
        "action_probe_commonest": np.unique_counts(events.action[labelled]).counts.max() / labelled.sum()
        if labelled.any()
        else None,
        "action_probe_events": int(labelled.sum()),
    }


def event_vectors(recordings: list[tuple[Recording, Path]]) -> EventVectors:
    parts = []
    for index, (recording, video) in enumerate(recordings):
        count, full = len(recording.events), recording.sequence("full")
        summaries = full.tokens[full.kind == "summary"].reshape(count, SUMMARIES * TOKEN_WIDTH)
        means = []
        for sequence in (full, recording.sequence("compact")):
            rows = np.isin(sequence.kind, ("grid", "delta")) & (sequence.event >= 0)
            sums = np.zeros((count, TOKEN_WIDTH), np.float32)
            np.add.at(sums, sequence.event[rows], sequence.tokens[rows])
            means.append(sums / np.maximum(np.bincount(sequence.event[rows], minlength=count), 1)[:, None])
        labels = np.full(count, application_of(video)), np.full(count, index), _actions(recording, video)
        parts.append((summaries, *means, *labels))
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    kept = np.sort(np.random.default_rng(0).permutation(len(columns[0]))[:MAX_EVENTS])
    return EventVectors(*(column[kept] for column in columns))


def probe(vectors: np.ndarray, actions: np.ndarray, groups: np.ndarray) -> float | None:
    """The accuracy of a linear classifier of action type, on applications that it was not fitted to."""
    if len(actions) < MIN_PROBE_EVENTS or len(set(actions)) < 2:
        return None
    return float(np.mean(probe_hits(vectors, actions, groups)))


def probe_hits(vectors: np.ndarray, actions: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each event, whether the probe names its action."""
    applications = len(set(groups))
    folds = (
        GroupKFold(min(PROBE_FOLDS, applications)).split(actions, groups=groups)
        if applications > 1
        else KFold(PROBE_FOLDS)
    )
    classifier = make_pipeline(StandardScaler(), RidgeClassifierCV(alphas=np.logspace(-1, 4, 11)))
    return cross_val_predict(classifier, vectors.astype(np.float64), actions, cv=folds) == actions


def _auc(same: np.ndarray, cosines: np.ndarray) -> float | None:
    return float(roc_auc_score(same, cosines)) if 0 < same.sum() < len(same) else None


def application_of(video: Path) -> str:
    """From NAME.meta.json if it names one; otherwise each recording is its own."""
    file = video.with_suffix(".meta.json")
    try:
        described = (
            msgspec.json.decode(file.read_text("utf-8-sig"), type=_Description) if file.exists() else _Description()
        )
    except (ValueError, msgspec.DecodeError) as error:
        raise PegasusError(f"{file}: {error}") from error
    return described.application or str(video)


def _actions(recording: Recording, video: Path) -> np.ndarray:
    log = video.with_suffix(LOG_SUFFIX)
    found = match_events(recording.events, read_actions(log)).found if log.exists() else []
    types = {event.start_s: action.type for action, event in found}
    return np.array([types.get(event.start_s, "") for event in recording.events], str)
