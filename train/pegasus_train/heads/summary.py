"""Fit the summarizer: events from one context get like summaries, and each summary says what happened."""

from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import uniform_filter1d
from sklearn.cluster import KMeans
from torch import Tensor, nn
from torch.nn.functional import normalize

from pegasus.boundaries.regions import MAX_BOXES
from pegasus.tokens.heads import CONTEXT_WIDTH, Events, Heads
from pegasus.tokens.steps import KINDS, NONE, SUMMARIES, TOKEN_WIDTH
from pegasus_train.heads.data import Sample
from pegasus_train.heads.linear import principal_axes
from pegasus_train.loop import Schedule, fit

SCHEDULE = Schedule(epochs=12, batch_size=64, learning_rate=2e-3, weight_decay=0.05)
EVENTS_PER_CONTEXT = 60
MAX_CONTEXTS = 512
CONTEXT_EVENTS = 31  # a screen is averaged with this many neighbours, so that a dialog joins its application
TEMPERATURE = 0.2
OVERALL_WEIGHT, SPREAD_FLOOR = 0.1, 0.05
HAPPENED_WEIGHT = 4.0
DELTA_TARGETS = 16
READOUT_GAIN = 30.0  # what happened takes up little of a summary's length


def fit_summarizer(heads: Heads, samples: list[Sample], seed: int, checkpoint: Path) -> None:
    summarizer, (tokens, events, pooled) = heads.summarizer, _inputs(heads, samples)
    summarizer.context_centres.copy_(torch.cat(pooled).mean(dim=0))
    centred = [each - summarizer.context_centres for each in pooled]
    contexts = _contexts([each[:, 1] for each in centred], seed)
    summarizer.context_axes.copy_(
        torch.stack([_context_axes(views, contexts) for views in torch.cat(centred).unbind(1)])
    )
    happened = _what_happened(tokens, events)
    readout = nn.Linear(SUMMARIES * (TOKEN_WIDTH - CONTEXT_WIDTH), happened.shape[1])

    def loss(batch: Tensor) -> Tensor:
        summaries = summarizer(tokens[batch].float(), Events(*(array[batch] for array in events)))
        told = nn.functional.mse_loss(
            readout(READOUT_GAIN * summaries[..., CONTEXT_WIDTH:].flatten(1)), happened[batch]
        )
        return _same_context_loss(normalize(summaries.flatten(1), dim=1), contexts[batch]) + HAPPENED_WEIGHT * told

    fit(nn.ModuleList([summarizer, readout]), loss, len(tokens), SCHEDULE, seed, checkpoint)


def _context_axes(views: Tensor, contexts: Tensor) -> Tensor:
    """Shrink the directions that vary within a context, and a little those, such as dark or light, that vary most."""
    sums = torch.zeros(int(contexts.max()) + 1, views.shape[1]).index_add(0, contexts.long(), views)
    within = views - (sums / contexts.bincount().clamp_min(1)[:, None])[contexts]
    spreads, axes = torch.linalg.eigh((within.T @ within + OVERALL_WEIGHT * views.T @ views).double())
    whitening = (axes / (spreads / spreads.mean().clamp_min(1e-12) + SPREAD_FLOOR).sqrt()).float()
    whitened = views @ whitening
    return whitening @ principal_axes(whitened.T @ whitened, CONTEXT_WIDTH).T


@torch.no_grad()
def _inputs(heads: Heads, samples: list[Sample]) -> tuple[Tensor, Events, list[Tensor]]:
    """Every event's cells and lifted deltas, padded in front to one length; and each recording's pooled cells."""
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
            for each in (tokens, *events[:-1])
        ]
        parts.append((*padded, events.manner))
        screens.append(heads.summarizer.pooled(tokens.float(), events))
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
