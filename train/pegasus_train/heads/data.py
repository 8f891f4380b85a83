"""The embeddings and events that the heads learn from."""

import hashlib
import random
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pegasus.errors import StoreError, UsageError
from pegasus.store.tables import read_steps
from pegasus.tokens.steps import NONE, Step
from pegasus_train.corpus import open_with_embeddings

MIN_EVENTS = 16


@dataclass(frozen=True)
class Sample:
    """One recording."""

    embeddings: Tensor  # (N, width) float16
    events: list[Step]
    region_pairs: np.ndarray  # (R, 2) rows of `embeddings`: before and after
    cell_pairs: np.ndarray  # the same for each cell that changed


@dataclass(frozen=True)
class TrainingSet:
    samples: list[Sample]
    backbone_fingerprint: str
    digest: str  # of the data, so that a checkpoint is never resumed on other data

    @property
    def events(self) -> int:
        return sum(len(sample.events) for sample in self.samples)


def load_training_set(stores: list[Path], max_events: int, seed: int) -> TrainingSet:
    """Recordings are drawn at random until there are `max_events`, which bounds time and memory."""
    samples: list[Sample] = []
    digest, first, events = hashlib.sha256(), open_with_embeddings(stores[0]), 0
    for path in random.Random(seed).sample(stores, len(stores)):
        store = open_with_embeddings(path)
        if store.record.backbone.fingerprint != first.record.backbone.fingerprint:
            raise StoreError(f"{path} and {first.path} differ in their backbone or input sizes, and cannot be mixed")
        steps = list(read_steps(store, store.grid))
        if any(step.event for step in steps):
            samples.append(_sample(steps, store.read("embeddings")))
            digest.update(repr(store.record.arrays["embeddings"]).encode())
            events += len(samples[-1].events)
        if events >= max_events:
            break
    if events < MIN_EVENTS:
        raise UsageError(f"{stores[0].parent}: {events} events are too few to train on; {MIN_EVENTS} is the least")
    return TrainingSet(samples, first.record.backbone.fingerprint, digest.hexdigest()[:16])


def _sample(steps: list[Step], embeddings: np.ndarray) -> Sample:
    regions = np.concatenate([step.region_ids for step in steps])
    cells = np.concatenate([np.column_stack([old.cell_ids, new.cell_ids]) for old, new in pairwise(steps)])
    changed_cells = np.unique(cells[cells[:, 0] != cells[:, 1]], axis=0)
    events = [step for step in steps if step.event]
    return Sample(torch.from_numpy(embeddings.copy()), events, regions[regions[:, 0] != NONE], changed_cells)
