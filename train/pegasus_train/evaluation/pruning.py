"""Score token pruning in closed loop, on episodes that dense inference plays too."""

import hashlib
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.torch import load_file, save
from scipy.stats import binomtest
from tqdm import tqdm

from pegasus.errors import UsageError
from pegasus.locations import write_whole
from pegasus.vlm.interface import Vlm, tiled
from pegasus.vlm.pruning import prune
from pegasus.vlm.pruning.pruner import Pruner
from pegasus_train.reaching.arm import CENTRES_PX, FIRST_TEST_SEED, LAYERS, Eyes, Head, demonstrated, fit_head
from pegasus_train.reaching.baselines import FastV, RandomChoice, WithoutHistory
from pegasus_train.reaching.world import INSTRUCTION, MAX_MOVE_PX, SIDE_PX, Command, World

MOST_STEPS = 16
CURVE_KEEPS = (0.1, 0.25, 0.4)
METHODS: dict[str, Callable[[Any, float], Pruner | FastV]] = {
    "ours": prune,
    "without history": WithoutHistory,
    "FastV": FastV,
    "random": lambda model, keep: Pruner(model, RandomChoice(keep)),
}


@dataclass(frozen=True)
class Episode:
    success: bool
    steps: int
    seconds: float  # from each image to its command
    tokens: int


def evaluate_pruning(
    vlm: Vlm, work: Path, *, keep: float, episodes: int, curve_episodes: int, demonstrations: int
) -> dict[str, Any]:
    """The head is fitted on unpruned states, and kept in `work`. Each seed is played by every method in turn."""
    if not (local := tiled(vlm)):
        raise UsageError("this task needs a SmolVLM or Idefics3 model")
    eyes = Eyes(local)
    head, seeds = _head(eyes, local.name, demonstrations, work), range(FIRST_TEST_SEED, FIRST_TEST_SEED + episodes)
    curve = [(name, share) for name in METHODS for share in CURVE_KEEPS] if curve_episodes else []
    played: dict[tuple[str, float], list[Episode]] = {each: [] for each in [("dense", 1.0), ("ours", keep), *curve]}
    for index, seed in enumerate(tqdm(seeds, "episodes", leave=False, disable=None)):
        for (name, share), own in played.items():
            if index < curve_episodes or (name, share) in (("dense", 1.0), ("ours", keep)):
                own.append(play(eyes, head, None if name == "dense" else METHODS[name](eyes.model, share), seed))
    dense, ours = played["dense", 1.0], played["ours", keep]
    lost, won = (
        sum(first.success and not second.success for first, second in zip(*pair, strict=True))
        for pair in ((dense, ours), (ours, dense))
    )
    return {
        "speedup": _step_s(dense) / _step_s(ours),
        "dense_score": _score(dense),
        "pruned_score": _score(ours),
        "chance_score": float(np.mean([_succeeds_at_random(seed) for seed in seeds])),
        "episodes": episodes,
        "keep": keep,
        "lost": lost,
        "won": won,
        # Exact, and one-sided. It ignores the episodes that were won, so it holds even when none differ.
        "loss_upper_95": binomtest(lost, episodes, alternative="less").proportion_ci().high,
        **{name: _costs(own) for name, own in (("dense", dense), ("pruned", ours))},
        "curve": [
            {"method": name, "keep": share, "episodes": len(own), "score": _score(own)}
            | {"speedup": _step_s(dense[: len(own)]) / _step_s(own)}
            for name, share in curve
            for own in [played[name, share][:curve_episodes]]
        ],
    }


def play(eyes: Eyes, head: Head, pruner: Pruner | FastV | None, seed: int) -> Episode:
    world, steps, seconds, tokens = World(seed), 0, 0.0, 0
    with pruner or nullcontext():
        while steps < MOST_STEPS and not world.is_done:
            image, started_s = world.image(), time.perf_counter()
            states = eyes.states(image)
            command = head.command(states, pruner.kept if pruner else np.arange(len(CENTRES_PX)), world.holding)
            if pruner:
                pruner.moved(command.move_px)
            steps, seconds, tokens = steps + 1, seconds + time.perf_counter() - started_s, tokens + len(states[-1])
            world.step(command)
    return Episode(world.is_done, steps, seconds, tokens)


def _head(eyes: Eyes, name: str, demonstrations: int, work: Path) -> Head:
    digest = hashlib.sha256(repr((name, INSTRUCTION, SIDE_PX, LAYERS, demonstrations)).encode()).hexdigest()[:16]
    file = work / f"demonstrations-{digest}.safetensors"
    if not file.exists():
        work.mkdir(parents=True, exist_ok=True)
        states, places = demonstrated(eyes, demonstrations)
        write_whole(file, save({"states": states, "places": places}), work)
    saved = load_file(file)
    return fit_head(saved["states"], saved["places"])


def _succeeds_at_random(seed: int) -> bool:
    world, rng = World(seed), np.random.default_rng(seed)
    for _ in range(MOST_STEPS):
        if not world.is_done:
            world.step(Command(rng.uniform(-MAX_MOVE_PX, MAX_MOVE_PX, 2), rng.random() < 0.5))
    return world.is_done


def _score(episodes: Sequence[Episode]) -> float:
    return float(np.mean([episode.success for episode in episodes]))


def _step_s(episodes: Sequence[Episode]) -> float:
    return sum(episode.seconds for episode in episodes) / sum(episode.steps for episode in episodes)


def _costs(episodes: Sequence[Episode]) -> dict[str, float]:
    steps = sum(episode.steps for episode in episodes)
    tokens = sum(episode.tokens for episode in episodes)
    return {"ms_per_step": 1000 * _step_s(episodes), "tokens_per_step": tokens / steps, "steps": steps / len(episodes)}
