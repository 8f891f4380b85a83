"""The trained part of Pegasus: the projection, the delta coder and the summarizer."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn.functional import normalize

from pegasus.errors import ModelError
from pegasus.tokens.positions import PLACE_FEATURES, Basis, place_features
from pegasus.tokens.steps import DELTA_WIDTH, KINDS, NONE, SUMMARIES, TOKEN_WIDTH, Step

DELTA_HIDDEN = 384
CONTEXT_WIDTH = 200  # of each summary; the rest is left for what happened
ATTENDED_WEIGHT = 0.3
MANNER_FEATURES = 8


class Events(NamedTuple):
    """What the summarizer is told of a batch of steps, besides their embeddings. Tokens are cells, then regions."""

    places: Tensor  # (B, tokens, PLACE_FEATURES)
    present: Tensor  # (B, tokens)
    changed: Tensor  # (B, tokens)
    rim: Tensor  # (B, tokens): the cells along the frame's edges, where an application keeps its bars
    cell: Tensor  # (B, tokens)
    manner: Tensor  # (B, MANNER_FEATURES): how long it took, and where the pointer was

    @classmethod
    def of(cls, steps: Sequence[Step]) -> Events:
        """The steps share one grid."""
        grid, boxes = steps[0].grid, np.stack([step.boxes for step in steps])
        regions = np.stack([step.region_ids[:, 0] != NONE for step in steps])
        cells = np.broadcast_to(grid.cells, (len(steps), *grid.cells.shape))
        shares = np.concatenate([cells, boxes], axis=1) / (grid.frame[2:] * 2)
        kinds = np.repeat([KINDS.index("grid"), KINDS.index("delta")], [len(grid), boxes.shape[1]])
        arrays = (
            place_features(np.broadcast_to(kinds, shares.shape[:2]), shares),
            np.concatenate([np.ones(cells.shape[:2], bool), regions], axis=1),
            np.concatenate([grid.touched(boxes), regions], axis=1),
            (kinds == KINDS.index("grid")) & ((shares == 0) | (shares == 1)).any(axis=2),
            np.tile(kinds == KINDS.index("grid"), (len(steps), 1)),
            np.array([_manner(step) for step in steps], np.float32),
        )
        return cls(*map(torch.from_numpy, arrays))


def _manner(step: Step) -> list[float]:
    event = step.event
    if event is None:
        return [0.0] * MANNER_FEATURES
    duration_s = event.end_s - event.start_s
    timing = [1 - math.exp(-max(duration_s, 0) / scale_s) for scale_s in (0.05, 0.3, 1.5)]
    if not event.pointer or not event.boxes:
        return [*timing, len(event.boxes) / 4, 0, 0, 0, 0]
    gap_px = min(box.gap_to(event.pointer) for box in event.boxes)
    corner_px = min(math.dist(event.pointer, box[:2]) for box in event.boxes)
    nearness = [math.exp(-gap_px / 10), math.exp(-gap_px / 100), math.exp(-corner_px / 20)]
    return [*timing, len(event.boxes) / 4, 1, *nearness]


class DeltaCoder(nn.Module):
    """Codes a region's after-embedding given its before-embedding: a 2-layer MLP each way, beside a linear path."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.encode_linear = nn.Linear(2 * width, DELTA_WIDTH)
        self.encode_mlp = _mlp(2 * width, DELTA_WIDTH)
        self.carry = nn.Linear(width, width)  # what the before-embedding alone says of the after-embedding
        self.decode_linear = nn.Linear(DELTA_WIDTH, width, bias=False)
        self.decode_mlp = _mlp(width + DELTA_WIDTH, width)
        # The baseline that it is scored against: a PCA of the same training differences.
        self.pca_axes = nn.Buffer(torch.zeros(DELTA_WIDTH, width))

    def encode(self, before: Tensor, after: Tensor) -> Tensor:
        pair = torch.cat([before, after - before], dim=-1)
        return self.encode_linear(pair) + self.encode_mlp(pair)

    def decode(self, before: Tensor, delta: Tensor) -> Tensor:
        change = self.carry(before) + self.decode_linear(delta) + self.decode_mlp(torch.cat([before, delta], dim=-1))
        return normalize(before + change, dim=-1)


def _mlp(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, DELTA_HIDDEN), nn.GELU(), nn.Linear(DELTA_HIDDEN, outputs))


class Summarizer(nn.Module):
    """Two learned queries attend to an event's cells and deltas, and to the separator that closes it.

    Their result is added to a linear view of the screen, which carries over to unseen applications far better.
    """

    def __init__(self) -> None:
        super().__init__()
        self.places = nn.Parameter(torch.randn(PLACE_FEATURES, TOKEN_WIDTH) * 0.01)
        self.separator = nn.Parameter(torch.randn(TOKEN_WIDTH) / TOKEN_WIDTH**0.5)
        self.changed = nn.Parameter(torch.randn(TOKEN_WIDTH) * 0.02)
        self.queries = nn.Parameter(torch.randn(SUMMARIES, TOKEN_WIDTH) * 0.1)
        self.manner = nn.Linear(MANNER_FEATURES, TOKEN_WIDTH)
        self.decoder = nn.TransformerDecoderLayer(
            TOKEN_WIDTH, 4, 512, dropout=0.0, activation="gelu", batch_first=True, norm_first=True
        )
        self.context_centres = nn.Buffer(torch.zeros(SUMMARIES, TOKEN_WIDTH))
        self.context_axes = nn.Buffer(torch.zeros(SUMMARIES, TOKEN_WIDTH, CONTEXT_WIDTH))

    @staticmethod
    def pooled(tokens: Tensor, events: Events) -> Tensor:
        """(B, 2, 256): the mean of the rim's cells, and of all cells."""
        weights = torch.stack([events.rim, events.cell], dim=1).to(tokens.dtype)
        return weights @ tokens / weights.sum(dim=2, keepdim=True)

    def forward(self, tokens: Tensor, events: Events) -> Tensor:
        """(B, cells + regions, 256) to (B, 2, 256)."""
        memory = (
            tokens - self.context_centres[1] + events.places @ self.places + events.changed[..., None] * self.changed
        )
        memory = torch.cat([memory, self.separator.expand(len(tokens), 1, -1)], dim=1) * TOKEN_WIDTH**0.5
        absent = nn.functional.pad(~events.present, (0, 1))
        queries = self.queries + self.manner(events.manner)[:, None]
        attended = normalize(self.decoder(queries, memory, memory_key_padding_mask=absent), dim=-1)
        context = torch.einsum("bsd,sdc->bsc", self.pooled(tokens, events) - self.context_centres, self.context_axes)
        context = nn.functional.pad(normalize(context, dim=-1), (0, TOKEN_WIDTH - CONTEXT_WIDTH))
        return normalize(context + ATTENDED_WEIGHT * attended, dim=-1)


class Heads(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(width, TOKEN_WIDTH, bias=False)
        self.delta = DeltaCoder(width)
        self.summarizer = Summarizer()

    @property
    def lift(self) -> Tensor:
        """A lifted delta points the way that the region's own token would move."""
        return self.projection(self.delta.decode_linear.weight.T)

    @property
    def basis(self) -> Basis:
        parts = [self.lift, self.summarizer.places, self.summarizer.separator[None]]
        return Basis(torch.cat(parts).detach().half().numpy())

    def summarize(self, cells: Tensor, deltas: Tensor, events: Events) -> Tensor:
        """From (B, cells, 256) tokens and (B, regions, 128) deltas."""
        return self.summarizer(torch.cat([cells, deltas @ self.lift], dim=1), events)

    @classmethod
    def load(cls, path: Path) -> Heads:
        weights = {name: tensor.float() for name, tensor in load_file(path).items()}
        try:
            # Drawing first weights must not use up the caller's random numbers.
            with torch.random.fork_rng(devices=[]):
                heads = cls(weights["projection.weight"].shape[1])
            heads.load_state_dict(weights)
        except (KeyError, RuntimeError) as error:
            raise ModelError(f"{path}: these are not Pegasus heads: their tensors do not match") from error
        return heads.eval().requires_grad_(False)

    def to_bytes(self, backbone_fingerprint: str) -> bytes:
        weights = {name: tensor.half().contiguous() for name, tensor in self.state_dict().items()}
        return save(weights, {"backbone": backbone_fingerprint})
