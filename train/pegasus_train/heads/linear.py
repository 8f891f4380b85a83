"""The parts of the heads that have a closed form."""

import torch
from torch import Tensor


def principal_axes(moments: Tensor, count: int) -> Tensor:
    """(count, width) orthonormal rows, strongest first, from a (width, width) sum of outer products."""
    axes = torch.linalg.eigh(moments.double()).eigenvectors.flip(1).T.float()[:count]
    return torch.nn.functional.pad(axes, (0, 0, 0, count - len(axes)))


def ridge(inputs: Tensor, targets: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
    """The weight and bias of a linear layer."""
    centre = inputs.mean(dim=0)
    centred = inputs - centre
    gram = (centred.T @ centred).double() + penalty * torch.eye(inputs.shape[1])
    weight = torch.linalg.solve(gram, (centred.T @ targets).double()).T.float()
    return weight, targets.mean(dim=0) - weight @ centre
