"""Where each supported architecture keeps its parts, and which patches make each visual token."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from pegasus.errors import ModelError

TILED, LLAVA, QWEN = ("smolvlm", "idefics3"), ("llava",), ("qwen2_vl", "qwen2_5_vl")
LLAVA_TOWERS = {"clip_vision_model": 1, "siglip_vision_model": 0}  # and the class tokens before their patches
NO_TOKEN = -1


@dataclass(frozen=True)
class Patches:
    """One step's rows in the vision encoder, every image's laid end to end."""

    pixels: Tensor  # (rows, values)
    token: Tensor  # (rows,) the visual token that each goes into, or NO_TOKEN


class Layout:
    def __init__(self, model: Any) -> None:
        config: Any = getattr(model, "config", None)
        kind = self._kind = getattr(config, "model_type", type(model).__name__)
        if kind not in (*TILED, *LLAVA, *QWEN):
            raise ModelError(f"{kind} models cannot be pruned; these can: {', '.join((*TILED, *LLAVA, *QWEN))}")
        if kind in LLAVA and config.vision_config.model_type not in LLAVA_TOWERS:
            raise ModelError(
                f"a LLaVA with a {config.vision_config.model_type} tower cannot be pruned; use CLIP or SigLIP"
            )
        self._config: Any = config
        self.image_token_id: int = config.image_token_id
        self.whole = model.base_model
        self.tower = getattr(
            self.whole, "vision_model" if kind in TILED else "visual" if kind in QWEN else "vision_tower"
        )
        self.language = self.whole.text_model if kind in TILED else self.whole.language_model
        self.blocks: list[Any] = list(self.tower.blocks if kind in QWEN else self.tower.encoder.layers)
        self.block_attentions = [block.attn if kind in QWEN else block.self_attn for block in self.blocks]

    def patches(self, pixel_values: Tensor, grid_thw: Tensor | None) -> Patches:
        vision, device = self._config.vision_config, pixel_values.device
        if grid_thw is not None:
            return self._qwen_patches(pixel_values, grid_thw)
        pixels = nn.functional.unfold(pixel_values, vision.patch_size, stride=vision.patch_size).transpose(1, 2)
        images = len(pixels)
        if self._kind in TILED:
            scale = self._config.scale_factor
            side = pixel_values.shape[-1] // vision.patch_size // scale
            token = torch.arange(images * side**2, device=device).view(images, side, 1, side, 1)
            return Patches(pixels.flatten(0, 1), token.expand(-1, -1, scale, -1, scale).flatten())
        pixels = nn.functional.pad(pixels, (0, 0, LLAVA_TOWERS[vision.model_type], 0))
        unused = int(self._config.vision_feature_select_strategy == "default")
        token = torch.arange(images * (pixels.shape[1] - unused), device=device).view(images, -1)
        return Patches(pixels.flatten(0, 1), nn.functional.pad(token, (unused, 0), value=NO_TOKEN).flatten())

    def _qwen_patches(self, pixels: Tensor, grid_thw: Tensor) -> Patches:
        vision = self._config.vision_config
        each = vision.spatial_merge_size**2
        order = torch.arange(len(pixels) // each, device=pixels.device)
        if self._kind == "qwen2_5_vl":  # its encoder sorts the tokens into windows
            from transformers.vision_utils import get_vision_window_index

            windows = get_vision_window_index(
                grid_thw, vision.spatial_merge_size, vision.window_size, vision.patch_size
            )
            order = windows[0].to(pixels.device)
        return Patches(pixels.unflatten(0, (-1, each))[order].flatten(0, 1), order.repeat_interleave(each))
