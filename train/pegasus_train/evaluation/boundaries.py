"""Score the natural detector on videos with labelled boundaries, with each cue left out in turn."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from pegasus.batch.jobs import videos_in
from pegasus.boundaries.natural.detector import Segmenter
from pegasus.boundaries.natural.sampling import Sample, Sampler
from pegasus.boundaries.natural.score import Predict
from pegasus.boundaries.natural.settings import NaturalSettings
from pegasus.boundaries.protocol import join_pieces
from pegasus.errors import UsageError
from pegasus.settings import Settings
from pegasus.tokens.model import Model
from pegasus.video.picture import Frame
from pegasus.video.reader import Video
from pegasus_train.evaluation.events_peer import run_peer
from pegasus_train.natural.labels import LABELS_SUFFIX, Spans, read_boundaries

WITHIN_S = 0.6
CUES = {"drift": "drift_weight", "motion": "motion_weight", "prediction": "prediction_weight"}


def evaluate_boundaries(
    folder: Path, model: Model, settings: Settings, labels: Path | None, peer_python: str | None
) -> dict[str, Any]:
    labelled = labelled_videos(folder, labels)
    truths, natural = list(labelled.values()), settings.natural
    samples = [samples_of(video, model, natural) for video in labelled]
    predict = model.predictor_for(settings)

    def scores(chosen: NaturalSettings) -> dict[str, float]:
        return score_boundaries([boundaries_of(each, chosen, predict) for each in samples], truths)

    def without(*names: str) -> NaturalSettings:
        changes: dict[str, Any] = dict.fromkeys(names, 0.0)
        return replace(natural, **changes)

    result: dict[str, Any] = {"videos": len(labelled), "boundaries": sum(map(len, truths)), **scores(natural)}
    result |= {f"without_{cue}": scores(without(weight)) for cue, weight in CUES.items()}
    result["with_a_fixed_threshold"] = scores(without("eta"))
    if predict:
        plain = [boundaries_of(each, natural, lambda embedding: embedding) for each in samples]
        result["predicting_no_change"] = score_boundaries(plain, truths)
    if peer_python:
        result["pyscenedetect_adaptive"] = score_boundaries(
            [_peer_cuts(peer_python, video) for video in labelled], truths
        )
    return result


def labelled_videos(folder: Path, labels: Path | None) -> dict[Path, Spans]:
    found = {folder / name: read_boundaries(folder / name, name, labels) for name in videos_in(folder, lambda *_: None)}
    labelled = {video: spans for video, spans in found.items() if spans is not None}
    if not labelled:
        raise UsageError(f"{folder}: no video has a NAME{LABELS_SUFFIX} file, or is named in --labels")
    return labelled


def samples_of(video: Path, model: Model, settings: NaturalSettings) -> list[Sample]:
    """Without their pictures, which scoring does not need and a long video has no room for."""
    sampler, samples = Sampler(model.embed_image, settings.input_px), list[Sample]()

    def keep(new: list[Sample]) -> None:
        for sample in new:
            picture = (samples[0] if samples else sample).frame.picture
            jump = sample.jump and (Frame(sample.jump[0].time_s, picture), Frame(sample.jump[1].time_s, picture))
            samples.append(replace(sample, frame=Frame(sample.frame.time_s, picture), jump=jump))

    for frame in Video(video):
        keep(sampler.push(frame))
    keep(sampler.flush())
    return samples


def boundaries_of(samples: Iterable[Sample], settings: NaturalSettings, predict: Predict | None) -> list[float]:
    segmenter = Segmenter(settings, predict)
    events = [event for sample in samples for event in segmenter.add(sample)] + segmenter.close()
    return [event.start_s for event in join_pieces(events)]


def score_boundaries(found: Sequence[list[float]], truths: Sequence[Spans]) -> dict[str, float]:
    """A boundary counts within `WITHIN_S` of a labelled transition; for `f1_of_starts`, of that transition's start."""
    made, wanted = sum(map(len, found)), sum(map(len, truths))
    right = sum(map(_matched, found, truths, strict=True))
    at_starts = sum(
        _matched(times_s, [(start_s, start_s) for start_s, _ in spans])
        for times_s, spans in zip(found, truths, strict=True)
    )
    return {
        "precision": right / max(made, 1),
        "recall": right / max(wanted, 1),
        "f1": 2 * right / max(made + wanted, 1),
        "f1_of_starts": 2 * at_starts / max(made + wanted, 1),
    }


def _matched(times_s: list[float], spans: Spans) -> int:
    starts_s, ends_s = np.reshape(spans, (-1, 2)).T[..., None]
    allowed = (np.array(times_s) >= starts_s - WITHIN_S) & (np.array(times_s) <= ends_s + WITHIN_S)
    return int(allowed[linear_sum_assignment(allowed, maximize=True)].sum())


def _peer_cuts(python: str, video: Path) -> list[float]:
    with TemporaryDirectory() as scratch:
        listing = ["list-scenes", "--skip-cuts", "--output", scratch, "--filename", "scenes.csv"]
        run_peer(python, video, "detect-adaptive", *listing)
        rows = list(csv.DictReader(Path(scratch, "scenes.csv").read_text("utf-8").splitlines()))
    return [float(row["Start Time (seconds)"]) for row in rows[1:]]
