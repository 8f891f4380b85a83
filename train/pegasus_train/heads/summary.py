"""Fit the summarizer: events from one context get like summaries, and each summary says what happened."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import uniform_filter1d
from sklearn.cluster import KMeans
from torch import Tensor, nn
from torch.nn.functional import normalize

from pegasus.boundaries.regions import MAX_BOXES
from pegasus.tokens.heads import Events, Heads
from pegasus.tokens.steps import KINDS, NONE, SUMMARIES, TOKEN_WIDTH
from pegasus_train.heads.data import Sample
from pegasus_train.heads.linear import principal_axes
from pegasus_train.heads.loop import Schedule, fit

SCHEDULE = Schedule(epochs=12, batch_size=128, learning_rate=1e-3, weight_decay=0.05)
EVENTS_PER_CONTEXT = 60
MAX_CONTEXTS = 512
CONTEXT_EVENTS = 31  # a screen is averaged with this many neighbours, so that a dialog joins its application
TEMPERATURE = 0.2
CELL_DROPOUT = 0.2
HAPPENED_WEIGHT = 4.0
DELTA_TARGETS = 24
READOUT_GAIN = 10.0  # lets what happened ride on small directions, which leave contexts apart


def fit_summarizer(heads: Heads, samples: list[Sample], seed: int, checkpoint: Path) -> None:
    tokens, events, screens = _inputs(heads, samples)
    heads.summarizer.centre.copy_(torch.cat(screens).mean(dim=0))
    contexts = _contexts([screen - heads.summarizer.centre for screen in screens], seed)
    happened = _what_happened(tokens, events)
    readout = nn.Linear(SUMMARIES * TOKEN_WIDTH, happened.shape[1])

    def loss(batch: Tensor) -> Tensor:
        chosen = Events(*(array[batch] for array in events))
        kept = chosen.present & (chosen.changed | (torch.rand(chosen.present.shape) > CELL_DROPOUT))
        summaries = heads.summarizer(tokens[batch].float(), chosen._replace(present=kept)).flatten(1)
        told = nn.functional.mse_loss(readout(READOUT_GAIN * (summaries - summaries.mean(dim=0))), happened[batch])
        return _same_context_loss(normalize(summaries, dim=1), contexts[batch]) + HAPPENED_WEIGHT * told

    fit(nn.ModuleList([heads.summarizer, readout]), loss, len(tokens), SCHEDULE, seed, checkpoint)


@torch.no_grad()
def _inputs(heads: Heads, samples: list[Sample]) -> tuple[Tensor, Events, list[Tensor]]:
    """Every event's cells and lifted deltas, padded in front to one length; and each recording's mean cells."""
    most_cells = max(len(sample.events[0].grid) for sample in samples)
    parts, screens = [], []
    for sample in samples:
        embeddings, events = sample.embeddings.float(), Events.of(sample.events)
        cells = heads.projection(embeddings)[np.stack([step.cell_ids for step in sample.events])]
        regions = np.stack([step.region_ids for step in sample.events])
        before, after = embeddings[np.where(regions == NONE, 0, regions)].unbind(dim=2)
        tokens = torch.cat([cells, heads.delta.encode(before, after) @ heads.lift], dim=1).half()
        spare = most_cells - cells.shape[1]
        padded = [
            torch.cat([each.new_zeros(len(each), spare, *each.shape[2:]), each], dim=1)
            for each in (tokens, *events[:3])
        ]
        parts.append((*padded, events.manner))
        screens.append(cells.mean(dim=1))
    tokens, *arrays = map(torch.cat, zip(*parts, strict=True))
    return tokens, Events(*arrays), screens


def _contexts(screens: list[Tensor], seed: int) -> Tensor:
    smoothed = np.concatenate([uniform_filter1d(screen.numpy(), CONTEXT_EVENTS, axis=0) for screen in screens])
    count = int(np.clip(len(smoothed) // EVENTS_PER_CONTEXT, 2, MAX_CONTEXTS))
    return torch.from_numpy(KMeans(count, random_state=seed).fit_predict(normalize(torch.from_numpy(smoothed)).numpy()))


def _what_happened(tokens: Tensor, events: Events) -> Tensor:
    """Targets that need no labels: an event's manner and extent, and its largest box's shape and delta."""
    first_region = -MAX_BOXES
    log_sides = events.places[:, first_region, len(KINDS) :][:, :2]
    extent = events.changed[:, :first_region].sum(dim=1, keepdim=True).log1p()
    shape = torch.cat([log_sides, log_sides.diff(dim=1), extent], dim=1)
    facts = torch.cat(
        [events.manner, shape, (2 * _standard(shape)[..., None] - torch.tensor([-2, 0, 2])).tanh().flatten(1)], dim=1
    )
    delta = tokens[:, first_region].float()
    delta = delta - delta.mean(dim=0)
    main = delta @ principal_axes(delta.T @ delta, DELTA_TARGETS).T
    return torch.cat([_standard(facts), main / main.std()], dim=1)


def _standard(columns: Tensor) -> Tensor:
    return (columns - columns.mean(dim=0)) / (columns.std(dim=0) + 1e-3)


def _same_context_loss(summaries: Tensor, contexts: Tensor) -> Tensor:
    """Each summary must pick out, among the batch, those from its own context."""
    others = ~torch.eye(len(summaries), dtype=torch.bool)
    chances = (summaries @ summaries.T / TEMPERATURE).masked_fill(~others, -1e4).log_softmax(dim=1)
    same = (contexts[:, None] == contexts) & others
    return -((chances * same).sum(dim=1) / same.sum(dim=1).clamp_min(1)).mean()
