"""Fit the delta coder: first its linear path exactly, then the MLPs on what that leaves."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pegasus.tokens.heads import DeltaCoder
from pegasus.tokens.steps import DELTA_WIDTH
from pegasus_train.heads.data import Sample
from pegasus_train.heads.linear import principal_axes, ridge
from pegasus_train.loop import Schedule, fit

SCHEDULE = Schedule(epochs=6, batch_size=256, learning_rate=2e-3, weight_decay=0.05)
RIDGE_PENALTY = 5.0
CELL_PAIRS_PER_REGION = 1  # changed cells add variety, but regions are what the coder is for


def fit_delta(coder: DeltaCoder, samples: list[Sample], seed: int, checkpoint: Path) -> None:
    regions = _pairs(samples, [sample.region_pairs for sample in samples])
    cells = _pairs(samples, [sample.cell_pairs for sample in samples])
    differences = regions[:, 1] - regions[:, 0]
    coder.pca_axes.copy_(principal_axes(differences.T @ differences, DELTA_WIDTH))
    pairs = torch.cat([regions, cells[torch.randperm(len(cells))[: CELL_PAIRS_PER_REGION * len(regions)]]])
    before, after = torch.cat([pairs, pairs.flip(1)]).unbind(dim=1)  # most changes can be undone
    _fit_linear_path(coder, before, after)

    def loss(batch: Tensor) -> Tensor:
        rebuilt = coder.decode(before[batch], coder.encode(before[batch], after[batch]))
        return (rebuilt - after[batch]).square().sum(dim=1).mean()

    fit(coder, loss, len(before), SCHEDULE, seed, checkpoint)


def _pairs(samples: list[Sample], rows: list[np.ndarray]) -> Tensor:
    return torch.cat(
        [sample.embeddings[torch.from_numpy(each)] for sample, each in zip(samples, rows, strict=True)]
    ).float()


@torch.no_grad()
def _fit_linear_path(coder: DeltaCoder, before: Tensor, after: Tensor) -> None:
    """Spend the code only on the part of the change that the before-embedding cannot predict."""
    weight, bias = ridge(before, after - before, RIDGE_PENALTY)
    surprise = after - before - before @ weight.T - bias
    axes = principal_axes(surprise.T @ surprise, DELTA_WIDTH)
    coder.carry.load_state_dict({"weight": weight, "bias": bias})
    coder.encode_linear.load_state_dict({"weight": torch.cat([-axes @ weight, axes], dim=1), "bias": -axes @ bias})
    coder.decode_linear.weight.copy_(axes.T)
    for layer in (coder.carry, coder.encode_linear, coder.decode_linear):
        layer.requires_grad_(False)
    for mlp in (coder.encode_mlp, coder.decode_mlp):
        # Inputs of unit length are far smaller than the default first weights expect.
        mlp.get_parameter("0.weight").normal_(std=0.5)
        for parameter in mlp[-1].parameters():
            parameter.zero_()
