"""Fit a network to examples."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pegasus.actions.idm.network import CLASSES, SLOTS, WINDOW_STEPS, Network, Outputs, Size
from pegasus.actions.idm.predict import CONTINUED_CLASS
from pegasus.tokens.backbone import has_fast_bfloat16
from pegasus_train.idm.augment import augmented
from pegasus_train.idm.examples import Examples
from pegasus_train.loop import Schedule, fit

BATCH_WINDOWS = 16
FEW_EXAMPLES = 30
STRANGERS_SHARE = 0.6
LEARNING_RATE, TUNING_RATE = 1e-3, 2e-4  # for a width of 256; a wider network takes less


@dataclass(frozen=True)
class Budget:
    epochs: int
    windows: int  # in an epoch
    window_steps: int = WINDOW_STEPS
    mixed: bool = True  # whether steps are shuffled and trade results, which suits events but not frames


def new_network(size: Size, seed: int) -> Network:
    torch.manual_seed(seed)
    return Network(size)


def fit_network(
    network: Network,
    examples: Examples,
    budget: Budget,
    seed: int,
    checkpoint: Path | None,
    rate: float = LEARNING_RATE,
) -> None:
    """Windows may run from one recording into the next, as they do across a cut."""
    device, count = network.order.device, len(examples.steps)
    length, strangers_share = min(budget.window_steps, count), STRANGERS_SHARE * budget.mixed
    kinds = examples.targets["type"][:, 0].clip(min=0)
    # A stranger is more often of a rare kind. The loss allows for that, so that confidences stay true.
    weights = np.maximum(np.bincount(kinds, minlength=len(CLASSES)), FEW_EXAMPLES) ** -0.5
    chances = np.cumsum(weights[kinds])
    surplus = torch.zeros(SLOTS, len(CLASSES), device=device)
    surplus[0] = torch.from_numpy(np.log1p(strangers_share * (weights * count / chances[-1] - 1)))

    def loss(indices: Tensor) -> Tensor:
        starts = ((indices + torch.rand(len(indices))) / budget.windows * (count - length + 1)).long()
        windows = starts.clamp(max=count - length).numpy()[:, None] + np.arange(length)
        # Habits differ between applications, so most steps are seen beside strangers.
        strangers = (torch.rand(windows.shape) < strangers_share).numpy()
        windows = np.where(
            strangers, np.searchsorted(chances, torch.rand(windows.shape).numpy() * chances[-1]), windows
        )
        targets = {name: torch.from_numpy(array[windows]).to(device) for name, array in examples.targets.items()}
        batch, targets = augmented(examples.steps.batch(windows, device), targets, budget.mixed)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device)):
            outputs = network(batch)
        return _loss(outputs._replace(types=outputs.types + surplus), targets) / windows.size

    schedule = Schedule(budget.epochs, BATCH_WINDOWS, rate * 256 / network.order.shape[1], weight_decay=0.1)
    fit(network.train(), loss, budget.windows, schedule, seed, checkpoint)
    network.eval()


def _loss(outputs: Outputs, targets: dict[str, Tensor]) -> Tensor:
    kinds = targets["type"]
    acted, scrolled = (kinds > 0) & (kinds != CONTINUED_CLASS), kinds == CLASSES.index("scroll")
    keyed = targets["key"] >= 0
    misses = (outputs.places - targets["xy"][..., None, :]).abs().sum(dim=-1) / outputs.spreads
    places = -(outputs.place_weights - misses.clamp(max=30) - 2 * outputs.spreads.log()).logsumexp(dim=-1)
    modifiers = outputs.modifiers[acted], targets["modifiers"][acted].float()
    return (
        functional.cross_entropy(outputs.types.flatten(0, 2), kinds.flatten(), reduction="sum", label_smoothing=0.01)
        + 0.3 * places[targets["xy_mask"]].sum()
        + 0.3 * functional.cross_entropy(outputs.keys[keyed], targets["key"][keyed], reduction="sum")
        + 0.3 * functional.binary_cross_entropy_with_logits(*modifiers, reduction="sum")
        + functional.smooth_l1_loss(outputs.scroll[scrolled], targets["scroll"][scrolled].asinh(), reduction="sum")
        + functional.smooth_l1_loss(outputs.timing[acted], targets["timing"][acted], reduction="sum", beta=0.1)
    )
