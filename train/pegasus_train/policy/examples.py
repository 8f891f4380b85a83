"""Demonstrations as what was known before each action, and the action."""

from dataclasses import dataclass, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, get_args

import msgspec
import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

import pegasus
from pegasus.actions.idm.inputs import Steps
from pegasus.actions.log import Action
from pegasus.actions.readers.plain import read_plain
from pegasus.locations import write_whole
from pegasus.tokens.model import default_model
from pegasus.video.reader import Video
from pegasus_train.policy.demonstrations import record_seed, video_of
from pegasus_train.policy.episodes import MARGIN_S, decision_times_s
from pegasus_train.policy.observing import ENCODINGS, Encoding, Observation, Observer
from pegasus_train.policy.tasks import tasks_of
from pegasus_train.policy.workers import sharing_model
from pegasus_train.recorder.corpus import SUFFIXES

Labels = Literal["logged", "predicted"]
LABELS: tuple[Labels, ...] = get_args(Labels)
MIN_CONFIDENCE = 0.5


@dataclass(frozen=True)
class Example:
    goal: str
    seen: Observation
    action: Action


def observations(video: Path, times_s: list[float], encoding: Encoding, model: pegasus.Model) -> list[Observation]:
    """What an agent would have known at each time. No later frame has been pushed when it is taken."""
    # Which frames a reader skips as idle depends on the packets that follow them.
    observer, frames, seen = Observer(encoding, model), iter(Video(video, skip_idle=False)), {}
    frame: pegasus.Frame | None = next(frames)
    for time_s in sorted(set(times_s)):
        while frame and frame.time_s < time_s + MARGIN_S / 2:
            observer.push(frame.picture, frame.time_s)
            frame = next(frames, None)
        seen[time_s] = observer.observation()
    return [seen[time_s] for time_s in times_s]


def prepare_seed(folder: Path, wanted: list[tuple[Encoding, Labels]], seed: int) -> None:
    """Record a seed's demonstrations and keep their examples, as far as the folder lacks them."""
    missing: dict[tuple[Encoding, Labels], list[Example]] = {
        kind: [] for kind in wanted if not examples_file(folder, *kind, seed).exists()
    }
    record_seed(folder, seed)
    model = sharing_model()
    for task in tasks_of(seed):
        video = video_of(folder, task)
        actions = {labels: _actions(video, labels, model) for labels in {labels for _, labels in missing}}
        for encoding in ENCODINGS:
            turns = [
                (examples, action, time_s)
                for (own, labels), examples in missing.items()
                if own == encoding
                for action, time_s in zip(actions[labels], decision_times_s(actions[labels]), strict=True)
            ]
            seen = observations(video, [time_s for *_, time_s in turns], encoding, model) if turns else []
            for (examples, action, _), observation in zip(turns, seen, strict=True):
                examples.append(Example(task.goal, observation, action))
    for kind, examples in missing.items():
        save_examples(examples_file(folder, *kind, seed), examples)


def load_examples(path: Path) -> list[Example]:
    with safe_open(path, "np") as file:
        rows = msgspec.json.decode(file.metadata()["examples"], type=list[tuple[str, Action]])
        return [
            Example(
                goal,
                Observation(
                    file.get_tensor(f"{index}.cells"),
                    Steps(*(file.get_tensor(f"{index}.{field.name}") for field in fields(Steps))),
                ),
                action,
            )
            for index, (goal, action) in enumerate(rows)
        ]


def save_examples(file: Path, examples: list[Example]) -> None:
    arrays = {
        f"{index}.{name}": np.ascontiguousarray(array)
        for index, example in enumerate(examples)
        for name, array in {"cells": example.seen.cells, **vars(example.seen.history)}.items()
    }
    rows = msgspec.json.encode([(example.goal, example.action) for example in examples]).decode()
    file.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=file.parent, prefix=".unfinished-") as scratch:
        write_whole(file, save(arrays, {"examples": rows}), Path(scratch))


def _actions(video: Path, labels: Labels, model: pegasus.Model) -> list[Action]:
    if labels == "logged":
        return read_plain(video.with_suffix(SUFFIXES[-1]), None).actions
    with TemporaryDirectory() as scratch:
        store = Path(scratch, "demonstration.zarr")
        recording = pegasus.encode(video, store, settings=pegasus.Settings(embeddings=False), model=model)
        actions = pegasus.label(recording, read_text=False)
    return [action for action in actions if (action.confidence or 0) >= MIN_CONFIDENCE]


def examples_file(folder: Path, *kind: object) -> Path:
    return folder / f"examples-{default_model().heads_fingerprint}" / f"{'-'.join(map(str, kind))}.safetensors"
