"""Behaviour cloning."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pegasus.actions.idm.network import CLASSES
from pegasus.actions.keys import KEYS
from pegasus.tokens.backbone import has_fast_bfloat16
from pegasus_train.idm.examples import IGNORED
from pegasus_train.loop import Schedule, fit
from pegasus_train.policy.examples import Example
from pegasus_train.policy.network import Policy, lattice_shares
from pegasus_train.policy.tasks import HEIGHT, WIDTH

BATCH_SIZE, LEARNING_RATE, WEIGHT_DECAY = 64, 3e-3, 0.1
AIM_PX = 5.0  # the spread of a click's target
WHITENING_FLOOR = 0.3  # of the mean variance, so that the weakest directions, which are noise, are not magnified


def fit_policy(policy: Policy, examples: list[Example], epochs: int, seed: int, checkpoint: Path | None) -> None:
    _fit_whitening(policy, examples)
    actions, size = [example.action for example in examples], torch.tensor([WIDTH, HEIGHT])
    types = torch.tensor([CLASSES.index(action.type) for action in actions])
    keys = torch.tensor([KEYS.index(action.key) if action.key in KEYS else IGNORED for action in actions])
    notches = torch.tensor([(action.dx, action.dy) for action in actions], dtype=torch.float32).asinh()
    points = torch.tensor(np.array([[(each.x, each.y), (each.x_end, each.y_end)] for each in actions], np.float32))
    lattice_px, device = (lattice_shares() * size).flatten(0, 1), torch.device("cpu")

    def loss(indices: Tensor) -> Tensor:
        chosen = [examples[index] for index in indices.tolist()]
        with torch.autocast("cpu", torch.bfloat16, enabled=has_fast_bfloat16(device)):
            intent = policy([each.goal for each in chosen], [each.seen for each in chosen])
        pointed, scrolled = ~points[indices, :, 0].isnan(), types[indices] == CLASSES.index("scroll")
        aims = (-((torch.cdist(points[indices][pointed], lattice_px) / AIM_PX) ** 2) / 2).softmax(dim=-1)
        return (
            functional.cross_entropy(intent.types, types[indices], reduction="sum")
            + functional.cross_entropy(intent.keys, keys[indices], reduction="sum")
            + functional.cross_entropy(intent.places[pointed].flatten(1), aims, reduction="sum")
            + functional.smooth_l1_loss(intent.scroll[scrolled], notches[indices][scrolled], reduction="sum")
        ) / len(chosen)

    fit(
        policy.train(), loss, len(examples), Schedule(epochs, BATCH_SIZE, LEARNING_RATE, WEIGHT_DECAY), seed, checkpoint
    )
    policy.eval()


def _fit_whitening(policy: Policy, examples: list[Example]) -> None:
    """Cells of one application are much alike, and what tells them apart is small."""
    cells = torch.from_numpy(np.concatenate([example.seen.cells for example in examples])).float()
    variances, axes = torch.linalg.eigh(cells.T.cov())
    weight = (axes / (variances + WHITENING_FLOOR * variances.mean()).sqrt()).T
    policy.whiten.load_state_dict({"weight": weight, "bias": -weight @ cells.mean(dim=0)})
