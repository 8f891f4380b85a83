"""A seeded training loop that resumes at the last finished epoch and gives the same weights as an unbroken run."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from tqdm import trange

ADAM_STATE = ("step", "exp_avg", "exp_avg_sq")


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float


def fit(
    module: nn.Module,
    loss: Callable[[Tensor], Tensor],
    count: int,
    schedule: Schedule,
    seed: int,
    checkpoint: Path | None,
) -> None:
    """`loss` takes a batch of indices below `count`."""
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, weight_decay=schedule.weight_decay, fused=True)
    done = _restore(module, optimizer, checkpoint) if checkpoint and checkpoint.exists() else 0
    for epoch in trange(done, schedule.epochs, desc=type(module).__name__, leave=False, disable=None):
        torch.manual_seed(seed * 100_003 + epoch)
        batches = torch.randperm(count).tensor_split(max(1, count // schedule.batch_size))
        for index, batch in enumerate(batches):
            progress = (epoch + (index + 0.5) / len(batches)) / schedule.epochs
            rate = schedule.learning_rate * min(20 * progress, (1 + math.cos(math.pi * progress)) / 2)
            optimizer.param_groups[0]["lr"] = rate
            optimizer.zero_grad()
            loss(batch).backward()
            optimizer.step()
        if checkpoint:
            _save(module, optimizer, epoch + 1, checkpoint)


def _save(module: nn.Module, optimizer: torch.optim.Optimizer, epochs: int, checkpoint: Path) -> None:
    tensors = {f"module.{name}": value.contiguous() for name, value in module.state_dict().items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"adam.{index}.{name}": state[name] for name in ADAM_STATE}
    draft = checkpoint.with_suffix(".partial")
    save_file(tensors | {"epochs": torch.tensor(epochs)}, draft)
    draft.replace(checkpoint)


def _restore(module: nn.Module, optimizer: torch.optim.Optimizer, checkpoint: Path) -> int:
    tensors, groups = load_file(checkpoint), optimizer.state_dict()["param_groups"]
    module.load_state_dict({name: tensors[f"module.{name}"] for name in module.state_dict()})
    state = {index: {name: tensors[f"adam.{index}.{name}"] for name in ADAM_STATE} for index in groups[0]["params"]}
    optimizer.load_state_dict({"state": state, "param_groups": groups})
    return int(tensors["epochs"])
