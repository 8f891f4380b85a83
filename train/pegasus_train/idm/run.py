"""From a labelled folder to an IDM's file."""

import copy
import hashlib
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from pegasus.actions.idm.checkpoint import Checkpoint, checkpoint_bytes, tokens_fingerprint
from pegasus.actions.idm.network import WINDOW_STEPS, Size
from pegasus.actions.labels import labels_path
from pegasus.actions.splits import Split
from pegasus.errors import StoreError, UsageError
from pegasus.locations import write_whole
from pegasus.store.format import read_record
from pegasus.tokens.backbone import choose_device
from pegasus_train.corpus import labelled_stores
from pegasus_train.idm.examples import Examples
from pegasus_train.idm.fitting import LEARNING_RATE, TUNING_RATE, Budget, fit_network, new_network
from pegasus_train.outputs import check_target, checkpoints_of, work_folder

EPOCHS = 40
MAX_EVENTS = 300_000  # about 3 GB of memory


@dataclass(frozen=True)
class Trained:
    checkpoint: Checkpoint
    parameters: int
    recordings: int
    events: int


def train_idm(
    folder: Path,
    out: Path,
    *,
    size: Size | None = None,
    init: str | None = None,
    splits: Sequence[Split] = ("train",),
    epochs: int = EPOCHS,
    max_events: int = MAX_EVENTS,
    seed: int = 0,
    device: str | None = None,
    overwrite: bool = False,
) -> Trained:
    """Train on a folder from `pegasus dataset`, or on videos with logs. `init` is a file, or "shipped"."""
    check_target(out, overwrite, Checkpoint.find, "an IDM")
    start = Checkpoint.find(None if init == "shipped" else init) if init else None
    if start and size not in (None, start.size):
        raise UsageError(f"{start.path}: it is {start.size}, and cannot be tuned into a {size} model")
    stores = _sample(labelled_stores(folder, work_folder(out) / "stores", splits), max_events, seed)
    tokens = _one_fingerprint(stores)
    if start:
        start.check(tokens, folder)
    examples = Examples.joined(list(map(Examples.of_store, stores)))
    if not (examples.targets["type"] > 0).any():
        raise UsageError(f"{folder}: no event in {' or '.join(splits)} has an action")
    labels = [labels_path(store).read_bytes() for store in stores]
    digest = hashlib.sha256(repr((tokens, size, start and start.fingerprint, epochs, seed, labels)).encode())
    with torch.random.fork_rng(devices=[]), checkpoints_of(out, digest.hexdigest()[:16]) as checkpoints:
        network = copy.deepcopy(start.network) if start else new_network(size or "small", seed)
        budget = Budget(epochs, -(-len(examples.steps) // WINDOW_STEPS))
        rate = TUNING_RATE if start else LEARNING_RATE
        fit_network(network.to(choose_device(device)), examples, budget, seed, checkpoints / "idm.safetensors", rate)
        write_whole(out, checkpoint_bytes(network, tokens), checkpoints)
    parameters = sum(parameter.numel() for parameter in network.parameters())
    return Trained(Checkpoint.find(out), parameters, len(stores), len(examples.steps))


def _sample(stores: list[Path], max_events: int, seed: int) -> list[Path]:
    chosen = []
    for store in random.Random(seed).sample(stores, len(stores)):
        if max_events > 0:
            chosen.append(store)
            max_events -= read_record(store).counts.events
    return chosen


def _one_fingerprint(stores: list[Path]) -> str:
    (tokens, first), *others = {tokens_fingerprint(read_record(store)): store for store in stores}.items()
    if others:
        raise StoreError(f"{first} and {others[0][1]} differ in their backbone or heads, so they cannot be mixed")
    return tokens
