"""Score the detector on labelled recordings beside its baselines, and tune its settings on them."""

import json
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from pegasus.boundaries import BoundaryDetector, DetectorSettings, Event
from pegasus.boundaries.protocol import join_pieces
from pegasus.detection import screen_detector
from pegasus.errors import UsageError, VideoError
from pegasus.video import Video
from pegasus_train.evaluation.events_boxes import box_fits, pointer_hits
from pegasus_train.evaluation.events_labels import Labelled, Matches, match_events
from pegasus_train.evaluation.events_peer import best_peer_matches

# Each entry is one dial, with the values that tuning tries for it.
DIALS: list[list[dict[str, Any]]] = [
    [{"strictness": value} for value in (0.75, 1.4, 2.0)],
    [{"score_floor": value, "score_ceiling": value + 0.7} for value in (4.5, 6.0, 7.0)],
    [{"merge_s": value} for value in (0.15, 0.5, 0.9)],
    [{"run_s": value} for value in (0.6, 1.6)],
]


def evaluate_events(
    recordings: Sequence[Labelled], settings: DetectorSettings, peer_python: str | None = None
) -> Iterator[dict[str, Any]]:
    """One row of scores for each detector, ours first."""
    baselines = {"paper": DetectorSettings(score="paper"), "rgb": DetectorSettings(score="rgb")}
    ours, *others = _run(recordings, [settings, *baselines.values()])
    yield _row("pegasus", sum(ours, Matches())) | _fit_scores(recordings, ours)
    for name, matches in zip(baselines, others, strict=True):
        yield _row(name, sum(matches, Matches()))
    if peer_python:
        yield _row("pyscenedetect", best_peer_matches(peer_python, recordings))


def tune_settings(recordings: Sequence[Labelled], start: DetectorSettings) -> DetectorSettings:
    """Turn each dial alone, then try the best turns together. The result never scores below `start`."""

    def f1_of(candidates: list[DetectorSettings]) -> dict[DetectorSettings, float]:
        results = zip(candidates, _run(recordings, candidates), strict=True)
        return {settings: sum(matches, Matches()).f1 for settings, matches in results}

    scores = f1_of([start, *(replace(start, **turn) for dial in DIALS for turn in dial)])
    combined = start
    for dial in DIALS:
        combined = replace(combined, **max([{}, *dial], key=lambda turn: scores[replace(start, **turn)]))
    if combined not in scores:
        scores |= f1_of([combined])
    return max(scores, key=scores.__getitem__)


def write_settings(settings: DetectorSettings, path: Path) -> None:
    lines = ["[detector]", *(f"{name} = {json.dumps(value)}" for name, value in asdict(settings).items())]
    try:
        path.write_text("\n".join(lines) + "\n", "utf-8")
    except OSError as error:
        raise UsageError(f"{path}: cannot be written: {error.strerror}") from error


def _run(recordings: Sequence[Labelled], candidates: Sequence[DetectorSettings]) -> list[list[Matches]]:
    """For each candidate, its matches in each recording. Every video is decoded once for all of them."""
    results: list[list[Matches]] = [[] for _ in candidates]
    for recording in tqdm(recordings, unit="recording", leave=False, disable=None):
        runs: list[tuple[BoundaryDetector, list[Event]]] = [(screen_detector(settings), []) for settings in candidates]
        video = Video(recording.video)
        for frame in video:
            for detector, events in runs:
                events += map(_without_frames, detector.push(frame.picture, frame.time_s))
        if video.damage:
            raise VideoError(f"{video.path}: only a part was read: {video.damage}")
        for matches, (detector, events) in zip(results, runs, strict=True):
            events += map(_without_frames, detector.flush())
            matches.append(match_events(list(join_pieces(events)), recording.actions))
    return results


def _without_frames(event: Event) -> Event:
    return replace(event, before=None, after=None)


def _row(name: str, matches: Matches) -> dict[str, Any]:
    rates = {"f1": matches.f1, "precision": matches.precision, "recall": matches.recall}
    counts = {"found": len(matches.found), "missed": len(matches.missed), "false": len(matches.false)}
    return {"detector": name} | rates | counts | {"recall_by_type": matches.recall_by_type}


def _fit_scores(recordings: Sequence[Labelled], matches: Sequence[Matches]) -> dict[str, Any]:
    """Scores that the logs give no means to measure are None."""
    fits = [fit for pair in zip(recordings, matches, strict=True) for fit in box_fits(pair[0], pair[1].found)]
    hits = pointer_hits(sum(matches, Matches()).found)
    return {
        "box_coverage": statistics.mean(fit.covered_px / fit.changed_px for fit in fits) if fits else None,
        "box_area_ratio": statistics.median(fit.area_ratio for fit in fits) if fits else None,
        "pointer_near": hits.count(True) / len(hits) if hits else None,
        "pointer_unknown": hits.count(None) / len(hits) if hits else None,
    }
