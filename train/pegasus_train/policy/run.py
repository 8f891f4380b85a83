"""From a folder of demonstrations, which it fills if need be, to a policy's file."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from pegasus.actions.idm.checkpoint import Checkpoint
from pegasus.locations import write_whole
from pegasus_train.outputs import check_target, checkpoints_of
from pegasus_train.policy.examples import examples_file, load_examples, prepare_seed
from pegasus_train.policy.fitting import fit_policy
from pegasus_train.policy.openings import BLOCK_LAYOUTS, prepare_openings
from pegasus_train.policy.tasks import demonstration_seeds
from pegasus_train.policy.weights import About, Variant, new_policy, policy_bytes, read_about
from pegasus_train.policy.workers import for_seeds


@dataclass(frozen=True)
class Effort:
    layouts: int  # on which every task is demonstrated
    opening_layouts: int  # on which only its first step is
    epochs: int

    def __str__(self) -> str:
        return f"{self.layouts}-{self.opening_layouts}-{self.epochs}"


def prepare(folder: Path, variants: Iterable[Variant], layouts: int) -> None:
    wanted = sorted({(variant.encoding, variant.labels) for variant in variants})
    seeds = [
        seed
        for seed in demonstration_seeds(layouts)
        if not all(examples_file(folder, *kind, seed).exists() for kind in wanted)
    ]
    for_seeds(partial(prepare_seed, folder, wanted), seeds, "demonstrations")


def train_policy(
    folder: Path, out: Path, variant: Variant, effort: Effort, *, seed: int = 0, overwrite: bool = False
) -> About:
    check_target(out, overwrite, read_about, "a policy")
    prepare(folder, [variant], effort.layouts)
    files = [
        examples_file(folder, variant.encoding, variant.labels, own) for own in demonstration_seeds(effort.layouts)
    ]
    if variant.openings:
        blocks = {
            block: examples_file(folder, "openings", block)
            for block in range(-(-effort.opening_layouts // BLOCK_LAYOUTS))
        }
        for_seeds(
            partial(prepare_openings, folder), [block for block in blocks if not blocks[block].exists()], "openings"
        )
        files += blocks.values()
    examples = [example for file in files for example in load_examples(file)]
    about = About(variant, Checkpoint.find().fingerprint, len(examples))
    with (
        torch.random.fork_rng(devices=[]),
        checkpoints_of(out, f"{variant}-{about.idm}-{effort}-{seed}") as checkpoints,
    ):
        policy = new_policy(variant.from_idm, seed)
        fit_policy(policy, examples, effort.epochs, seed, checkpoints / "policy.safetensors")
        write_whole(out, policy_bytes(policy, about), checkpoints)
    return about
