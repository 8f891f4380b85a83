"""8-bit linear layers for x86 CPUs, on oneDNN's kernels.

Each token has its own scale, so an image's embedding does not depend on the others in its batch. A few channels of
SigLIP's activations dwarf the rest, so before rounding they are centred, evened out against the weights, and mixed
by a rotation. The weights take the inverse of all three.
"""

import math
from collections.abc import Callable
from concurrent.futures import Executor

import cv2
import numpy as np
import torch
from torch import nn

CALIBRATION_IMAGES, CALIBRATION_PX = 8, 64
STEADY_ROWS = 64


def is_fast() -> bool:
    return torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx2"))


def quantise(tower: nn.Module, embed: Callable[[np.ndarray], object], pool: Executor) -> None:
    """Replace the linear layers of the tower's transformer blocks. `embed` runs the tower on RGB images."""
    # Other towers use their layers' weights directly, so they are left as they are.
    layers = {name: layer for name, layer in tower.named_modules() if type(layer) is nn.Linear and "trunk." in name}
    for name in [name for name in layers if not name.startswith("trunk.blocks.") or ".blocks.0." in name]:
        layer = layers.pop(name)  # these are the most sensitive to rounding, even to bfloat16's
        tower.set_submodule(name, (_SteadyLinear if ".blocks.0." in name else _FloatLinear)(layer.weight, layer.bias))
    seen: dict[nn.Module, torch.Tensor] = {}
    hooks = [
        layer.register_forward_pre_hook(lambda layer, inputs: seen.update({layer: inputs[0].flatten(0, -2)}))
        for layer in layers.values()
    ]
    embed(_calibration_images())
    for hook in hooks:
        hook.remove()
    replacements = pool.map(_Int8Linear, layers.values(), [seen[layer] for layer in layers.values()])
    for name, replacement in zip(layers, replacements, strict=True):
        tower.set_submodule(name, replacement)


class _FloatLinear(nn.Module):
    """On AMD processors oneDNN's float product is up to three times as fast as torch's usual one."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None = None) -> None:
        super().__init__()
        self._weight, self._bias = torch.ops.mkldnn._reorder_linear_weight(weight, 256), bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, self._weight, self._bias, "none", [], "")


class _SteadyLinear(_FloatLinear):
    """For layers ahead of the rounding, which magnifies a last bit. oneDNN's order of sums varies with the rows."""

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.flatten(0, -2)
        blocks = nn.functional.pad(rows, (0, 0, 0, -len(rows) % STEADY_ROWS)).split(STEADY_ROWS)
        return torch.cat(list(map(super().forward, blocks)))[: len(rows)].unflatten(0, inputs.shape[:-1])


class _Int8Linear(nn.Module):
    def __init__(self, layer: nn.Linear, samples: torch.Tensor) -> None:
        super().__init__()
        capabilities = torch.cpu.get_capabilities()
        # Without VNNI, pairs of products are summed in 16 bits. Activations then get 7 bits, and need more mixing.
        self._levels, mixed = (127, 16) if capabilities.get("avx512_vnni") or capabilities.get("avx_vnni") else (63, 64)
        self._mixed = math.gcd(mixed, layer.in_features)
        self._rotation = _FloatLinear(_hadamard(self._mixed))
        centre = samples.mean(dim=0)
        balance = ((_column_rms(samples - centre) + 1e-3) / (_column_rms(layer.weight) + 1e-6)).sqrt()
        self._gain, self._shift, self._bias = 1 / balance, -centre / balance, layer(centre)
        weight = self._rotated(layer.weight * balance)
        scales = _row_peaks(weight) / 127
        packed = torch.ops.onednn.qlinear_prepack(weight.div_(scales).round_().to(torch.int8), None)
        self._weight = packed, scales[:, 0], torch.zeros(len(weight), dtype=torch.long)

    def _rotated(self, rows: torch.Tensor) -> torch.Tensor:
        return self._rotation(rows.view(-1, self._mixed)).view_as(rows)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = self._rotated(torch.addcmul(self._shift, inputs.flatten(0, -2), self._gain))
        step, zero = _row_peaks(rows) / self._levels, self._levels + 1
        codes = rows.div_(step).add_(zero + 0.5).to(torch.int16).to(torch.uint8)  # two casts are faster than one
        products = torch.ops.onednn.qlinear_pointwise(
            codes, 1.0, zero, *self._weight, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self._bias, products, step, out=products).view(*inputs.shape[:-1], -1)


def _column_rms(rows: torch.Tensor) -> torch.Tensor:
    return rows.square().mean(dim=0).sqrt()


def _row_peaks(rows: torch.Tensor) -> torch.Tensor:
    return torch.maximum(rows.amax(dim=1, keepdim=True), -rows.amin(dim=1, keepdim=True)).clamp_min_(1e-12)


def _hadamard(size: int) -> torch.Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / size**0.5


def _calibration_images() -> np.ndarray:
    """Drawn panels and text, light and dark: enough to show which channels run large."""
    rng = np.random.default_rng(0)
    images = np.empty((CALIBRATION_IMAGES, CALIBRATION_PX, CALIBRATION_PX, 3), np.uint8)
    for index, image in enumerate(images):
        paper = (245, 30)[index % 2]
        image[:] = paper
        for _ in range(index // 2):
            first, second = rng.integers(-10, CALIBRATION_PX + 10, (2, 2)).tolist()
            cv2.rectangle(image, first, second, rng.integers(0, 256, 3).tolist(), -1)
        for line in range(index):
            origin = (2, (line + 1) * CALIBRATION_PX // (index + 1))
            cv2.putText(image, "Save file 0123"[line:], origin, 0, 0.9 / index**0.7, (255 - paper,) * 3, 1, cv2.LINE_AA)
    return images
