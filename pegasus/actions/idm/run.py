"""Label a video or a store, or files and folders of them, with an IDM."""

import os
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tqdm import tqdm

from pegasus.actions.idm.checkpoint import Checkpoint
from pegasus.actions.idm.labelling import Predictor
from pegasus.actions.log import Action
from pegasus.batch.jobs import Outcome, split_inputs
from pegasus.batch.report import Report
from pegasus.batch.run import encode_many, recording_of
from pegasus.batch.worker import failure
from pegasus.errors import PegasusError
from pegasus.locations import Where, locate
from pegasus.recording import Recording
from pegasus.settings import Settings
from pegasus.store.format import SUFFIX
from pegasus.store.totals import span
from pegasus.tokens.model import Model, default_model


@dataclass
class LabelReport:
    run: Report = field(default_factory=Report)
    labelled: int = 0
    already_done: int = 0
    actions: int = 0

    def __str__(self) -> str:
        others = {"already done": self.already_done, "failed or partial": len(self.run.problems)}
        counts = [f"{self.labelled:,} labelled", *(f"{count:,} {name}" for name, count in others.items() if count)]
        return f"{', '.join(counts)}: {self.actions:,} actions; took {span(self.run.elapsed_s)}"


def label(
    source: Where | Recording, *, idm: Where | None = None, read_text: bool = True, video: Where | None = None
) -> list[Action]:
    """The actions in a video or a store, in seconds and pixels. `video` is where a store's video has moved to."""
    predictor = Predictor(Checkpoint.find(idm), read_text, locate(video) if video else None)
    with TemporaryDirectory() as scratch:
        return predictor.actions(recording_of(source, Path(scratch)))


def label_many(
    inputs: Where | Iterable[Where],
    out: Where,
    *,
    idm: Where | None = None,
    read_text: bool = True,
    video: Where | None = None,
    trajectories: bool = False,
    min_confidence: float = 0.0,
    on_labelled: Callable[[str, list[Action]], None] | None = None,
    shard: tuple[int, int] = (0, 1),
    progress: bool = False,
    **encoding: Any,
) -> LabelReport:
    """Write the predictions of videos and stores into `out`. Videos are encoded there with `encode_many`'s keywords.

    `min_confidence` applies to trajectories and to `on_labelled`; the predictions file holds everything.
    """
    started_s, folder, checkpoint, report = time.monotonic(), locate(out), Checkpoint.find(idm), LabelReport()
    predictor = Predictor(checkpoint, read_text, locate(video) if video else None)
    videos, stores = split_inputs([inputs] if isinstance(inputs, str | os.PathLike) else inputs, shard)
    if videos:
        model: Model = encoding.get("model") or default_model()
        backbone = model.fingerprint((encoding.get("settings") or Settings()).tokens)
        checkpoint.check(f"{backbone}-heads{model.heads_fingerprint}", videos[0])
        report.run = encode_many(videos, out, shard=shard, progress=progress, **encoding)
    outcomes = report.run.outcomes = sorted(
        [*report.run.outcomes, *(Outcome(job, "skipped") for job in stores)], key=lambda outcome: outcome.job.name
    )
    for index, outcome in enumerate(tqdm(outcomes, "labels", leave=False, disable=None if progress else True)):
        if outcome.error:
            continue
        try:
            recording, place = Recording(outcome.job.store), folder / outcome.job.name
            actions, new = predictor.saved_actions(recording, place)
            if trajectories:
                predictor.save_trajectories(recording, actions, place, min_confidence)
            outcomes[index] = replace(outcome, record=recording.record)
        except (PegasusError, OSError) as error:
            outcomes[index] = failure(outcome.job, error)
        else:
            kept = [action for action in actions if (action.confidence or 0) >= min_confidence]
            report.labelled, report.already_done = report.labelled + new, report.already_done + (not new)
            report.actions += len(kept)
            if on_labelled:
                on_labelled(outcome.job.name.removesuffix(SUFFIX), kept)
        if progress and outcomes[index].problem != outcome.problem:
            tqdm.write(str(outcomes[index].problem), sys.stderr)
    report.run.save_failures(folder, shard)
    report.run.elapsed_s = time.monotonic() - started_s
    return report
