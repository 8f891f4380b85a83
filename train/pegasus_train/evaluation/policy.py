"""Score policies in the browser, on layouts that no demonstration has."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.stats import binomtest

from pegasus import Model
from pegasus_train.evaluation.paired import paired_difference
from pegasus_train.policy.agent import Agent
from pegasus_train.policy.episodes import play
from pegasus_train.policy.examples import LABELS
from pegasus_train.policy.network import KINDS
from pegasus_train.policy.observing import ENCODINGS
from pegasus_train.policy.run import Effort, prepare, train_policy
from pegasus_train.policy.tasks import FIRST_TEST_SEED, HEIGHT, WIDTH, Task, tasks_of
from pegasus_train.policy.weights import Variant, load_policy, read_about
from pegasus_train.policy.workers import for_seeds, sharing_model
from pegasus_train.recorder.gestures import Gesture
from pegasus_train.recorder.web import WebScreen, open_page

if TYPE_CHECKING:
    from playwright.sync_api import Page

SPARE_STEPS = 1  # beyond the demonstrator's
COMPARED = (
    *(Variant(encoding, "logged", from_idm) for from_idm in (True, False) for encoding in ENCODINGS),
    *(Variant(labels=labels, openings=False) for labels in LABELS),
)
_DEMONSTRATED: dict[str, list[Gesture]] = {}  # by task


def trained_variants(folder: Path, effort: Effort) -> list[Path]:
    """The paper's comparison. Each policy is kept in the folder."""
    prepare(folder, COMPARED, effort.layouts)
    files = [folder / f"{variant}-{effort}.safetensors" for variant in COMPARED]
    for variant, file in zip(COMPARED, files, strict=True):
        if not file.exists():
            train_policy(folder, file, variant, effort)
    return files


def evaluate_policies(files: Sequence[Path], episodes: int) -> dict[str, Any]:
    """`success` is the first policy's, and each difference is that less another's, over the same episodes."""
    variants = [read_about(file).variant for file in files]
    names = [
        str(variant if variants.count(variant) == 1 else file) for file, variant in zip(files, variants, strict=True)
    ]
    seeds, tasks = range(FIRST_TEST_SEED, FIRST_TEST_SEED + episodes), [task.name for task in tasks_of(0)]
    done = np.array(for_seeds(partial(_play_seed, files), seeds, "episodes"))  # (seeds, players, tasks)
    players = {}
    for name, own in zip([*names, "replay", "random"], done.swapaxes(0, 1), strict=True):
        low, high = binomtest(int(own.sum()), own.size).proportion_ci(method="wilson")
        players[name] = {"success": float(own.mean()), "low_95": low, "high_95": high}
        if name != names[0]:
            gains = done[:, 0].sum(axis=1) - own.sum(axis=1)
            players[name]["lead_of_first"] = paired_difference(gains, np.full(episodes, len(tasks)))
    timed = {variant.encoding: file for variant, file in reversed(list(zip(variants, files, strict=True)))}
    return {
        "success": players[names[0]]["success"],
        "episodes": done[:, 0].size,
        "policies": players,
        "by_task": dict(zip(tasks, done[:, 0].mean(axis=0).tolist(), strict=True)),
        "each_step": {encoding: _step_costs(timed[encoding]) for encoding in ENCODINGS if encoding in timed},
    }


def _play_seed(files: Sequence[Path], seed: int) -> list[list[bool]]:
    model, tasks = sharing_model(), tasks_of(seed)
    with open_page(tasks[0].recipe) as page:
        done = [[passed for passed, _ in _attempts(page, tasks, file, model)] for file in files]
        return done + [[baseline(page, task) for task in tasks] for baseline in (_replay, _at_random)]


def _attempts(page: Page, tasks: list[Task], file: Path, model: Model) -> Iterator[tuple[bool, Agent]]:
    policy, encoding = load_policy(file), read_about(file).variant.encoding
    for task in tasks:
        agent = Agent(policy, encoding, model, task)
        yield play(page, task, agent.show, agent.choose, task.steps + SPARE_STEPS)[1], agent


def _replay(page: Page, task: Task) -> bool:
    """The demonstrator's gestures from another layout, which succeed only as far as layouts are alike."""
    gestures = _demonstrated(page, task.name)
    upcoming = (replace(gesture, text=gesture.text and task.text) for gesture in gestures)
    return play(page, task, lambda _: None, lambda _: next(upcoming), len(gestures))[1]


def _demonstrated(page: Page, name: str) -> list[Gesture]:
    if name not in _DEMONSTRATED:
        task, gestures = next(task for task in tasks_of(0) if task.name == name), []

        def choose(screen: WebScreen) -> Gesture:
            gestures.append(screen.next_gesture())
            return gestures[-1]

        play(page, task, lambda _: None, choose, task.steps)
        _DEMONSTRATED[name] = gestures
    return _DEMONSTRATED[name]


def _at_random(page: Page, task: Task) -> bool:
    rng = Random(f"{task.name} {task.seed}")

    def choose(_screen: WebScreen) -> Gesture:
        kind = rng.choice(KINDS)
        x, y, x_end, y_end = (rng.randrange(side) for side in (WIDTH, HEIGHT) * 2)
        if kind in ("type", "key"):
            return Gesture(kind, text=task.text, key=rng.choice(("Return", "Escape")))
        return Gesture(kind, "", x, y, x_end, y_end, dy=rng.choice((-3, 3)))

    return play(page, task, lambda _: None, choose, task.steps + SPARE_STEPS)[1]


def _step_costs(file: Path) -> dict[str, float]:
    """One episode of each task, with nothing else running and nothing shared between episodes."""
    model, tasks = Model(), tasks_of(FIRST_TEST_SEED)
    with open_page(tasks[0].recipe) as page:
        _, *timed = _attempts(page, [tasks[0], *tasks], file, model)  # the first loads the models
    model.close()
    tokens, encoding_s, policy_s = np.mean([cost for _, agent in timed for cost in agent.costs], axis=0).tolist()
    return {"tokens": tokens, "encoding_ms": 1000 * encoding_s, "policy_ms": 1000 * policy_s}
