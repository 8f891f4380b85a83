"""The paper's comparison: one model and one training budget, fed events or frames."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from pegasus.actions.idm.inputs import Steps
from pegasus.actions.idm.network import MAX_WINDOW_STEPS, SIZES, WINDOW_STEPS, Size
from pegasus.actions.idm.predict import predict
from pegasus.actions.labels import labels_path
from pegasus.actions.splits import SPLITS, Split
from pegasus.recording import Recording
from pegasus.tokens.backbone import choose_device
from pegasus_train.corpus import labelled_stores
from pegasus_train.evaluation.idm import logged_stores
from pegasus_train.evaluation.idm_scores import logged_actions, pair_actions, score_pairs
from pegasus_train.evaluation.paired import paired_difference
from pegasus_train.idm.examples import Examples
from pegasus_train.idm.fitting import Budget, fit_network, new_network
from pegasus_train.idm.frames import DENSE_FPS, dense_recording, frame_entries, frame_steps, without_embeddings

EVENTS, NO_EMBEDDINGS, UNIFORM, DENSE = "events", "pointer and boxes only", "uniform 1 fps", "dense 2 fps"
MEANS = ("type_accuracy", "clicks_within_2_percent", "f1", "training_s")


@dataclass(frozen=True)
class _Inputs:
    train: Examples
    test: list[Steps]
    window_steps: int
    mixed: bool = True


def compare_inputs(
    train: Path,
    test: Path,
    work: Path,
    *,
    split: Split | None = None,
    sizes: Sequence[Size] = (),
    seeds: int = 3,
    epochs: int = 20,
    video: Path | None = None,
) -> dict[str, Any]:
    """Every model gets the same number of updates, on windows of about the same time. Finished runs stay in `work`."""
    tested = list(map(Recording, logged_stores(test, work, split)))
    held_out = {recording.record.source.sha256 for recording in tested if recording.record.source}
    trained = list(map(Recording, labelled_stores(train, work / "train", SPLITS)))
    trained = [each for each in trained if each.record.source and each.record.source.sha256 not in held_out]
    inputs = _inputs(trained, tested, work / "dense", video)
    windows = -(-len(inputs[EVENTS].train.steps) // WINDOW_STEPS)
    digest = hashlib.sha256(b"".join(labels_path(each.path).read_bytes() for each in trained + tested)).hexdigest()[:16]
    scores: dict[str, Any] = {"training_recordings": len(trained), "test_recordings": len(tested)}
    hours = sum(recording.duration_s for recording in tested) / 3600
    scores["tokens_per_hour"] = {
        name: round(sum(int(np.diff(steps.token_span).sum()) for steps in each.test) / hours)
        for name, each in inputs.items()
    }
    for size in sizes or SIZES:
        runs = {
            name: [
                _run(
                    each,
                    tested,
                    size,
                    Budget(epochs, windows, each.window_steps, each.mixed),
                    seed,
                    work / f"{digest}-{name}-{size}-{epochs}-{seed}.json",
                )
                for seed in range(seeds)
            ]
            for name, each in inputs.items()
        }
        scores[size] = {name: _summary(own, runs[EVENTS] if name != EVENTS else None) for name, own in runs.items()}
    return scores


def _inputs(trained: list[Recording], tested: list[Recording], folder: Path, video: Path | None) -> dict[str, _Inputs]:
    events = _Inputs(
        Examples.joined([Examples.of_store(each.path) for each in trained]),
        list(map(Steps.of_events, tested)),
        WINDOW_STEPS,
    )
    bare = Examples(without_embeddings(events.train.steps), events.train.targets)
    inputs = {EVENTS: events, NO_EMBEDDINGS: _Inputs(bare, list(map(without_embeddings, events.test)), WINDOW_STEPS)}
    dense = {
        each: dense_recording(each, folder, video)
        for each in tqdm(trained + tested, "frames", leave=False, disable=None)
    }
    for name, fps in ((UNIFORM, 1), (DENSE, DENSE_FPS)):
        steps = {each: frame_steps(each, frames, fps) for each, frames in dense.items()}
        train = Examples.joined([Examples.of(steps[each], frame_entries(each, steps[each])) for each in trained])
        inputs[name] = _Inputs(
            train, [steps[each] for each in tested], min(fps * WINDOW_STEPS, MAX_WINDOW_STEPS), mixed=False
        )
    return inputs


def _run(
    inputs: _Inputs, tested: list[Recording], size: Size, budget: Budget, seed: int, saved: Path
) -> dict[str, Any]:
    if saved.exists():
        return json.loads(saved.read_bytes())
    with torch.random.fork_rng(devices=[]):
        network = new_network(size, seed).to(choose_device(None))
        clock = time.process_time if network.order.is_cpu else time.perf_counter  # so on a CPU, core-seconds
        started_s = clock()
        fit_network(network, inputs.train, budget, seed, None)
    run: dict[str, Any] = {"training_s": clock() - started_s}
    pairs = [
        pair_actions(logged_actions(recording), predict(network, steps, budget.window_steps), recording.size)
        for recording, steps in zip(tested, inputs.test, strict=True)
    ]
    run |= score_pairs([pair for own in pairs for pair in own])
    run["right"] = [sum(pair.right for pair in own if pair.visible) for own in pairs]
    run["visible"] = [sum(pair.visible for pair in own) for own in pairs]
    saved.with_suffix(".partial").write_text(json.dumps(run))
    saved.with_suffix(".partial").replace(saved)
    return run


def _summary(runs: list[dict[str, Any]], events: list[dict[str, Any]] | None) -> dict[str, Any]:
    """Means over the seeds."""
    summary: dict[str, Any] = {name: float(np.mean([run[name] or 0 for run in runs])) for name in MEANS}
    summary["type_accuracy_by_seed"] = [round(run["type_accuracy"] or 0, 4) for run in runs]
    if events:
        gains = np.mean([run["right"] for run in events], axis=0) - np.mean([run["right"] for run in runs], axis=0)
        summary["events_ahead_by"] = paired_difference(gains, np.array(runs[0]["visible"]))
    return summary
