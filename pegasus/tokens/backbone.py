"""The frozen vision tower of an open_clip model, at any input size."""

import threading
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open

from pegasus.errors import ModelError, UsageError
from pegasus.tokens import int8
from pegasus.tokens.model_files import ModelFiles

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "int8": torch.float32}
_THREAD_SETTING = threading.Lock()


def use_one_thread() -> None:
    """Keep torch's work on the calling thread, without changing what the program's other threads get."""
    with _THREAD_SETTING, ThreadPoolExecutor(1) as other:
        usual = torch.get_num_threads()
        torch.set_num_threads(1)  # this also sets the default for new threads, which the next line restores
        other.submit(torch.set_num_threads, usual)


class Backbone:
    """`device` and `precision` default to the fastest that this machine has."""

    def __init__(
        self, files: ModelFiles, device: str | None = None, precision: str | None = None, threads: int = 1
    ) -> None:
        self.device = choose_device(device)
        self.precision = _choose_precision(self.device, precision)
        self._dtype = DTYPES[self.precision]
        self._name = files.name
        try:
            self.tower, self._native_px = _load_tower(files)
            mean, std = (torch.tensor(files.config["preprocess_cfg"][key]) for key in ("mean", "std"))
        except (KeyError, TypeError, RuntimeError, SafetensorError) as error:
            raise ModelError(f"{files.name}: not an open_clip model that Pegasus can load: {error!r}") from error
        self.tower.to(self.device, self._dtype)
        self._gain = (1 / (255 * std)).view(3, 1, 1).to(self.device)
        self._offset = (-mean / std).view(3, 1, 1).to(self.device)
        if self.precision == "int8":
            with ThreadPoolExecutor(threads, initializer=use_one_thread) as pool:
                int8.quantise(self.tower, self.embed, pool)

    @torch.inference_mode()
    def embed(self, images: np.ndarray) -> np.ndarray:
        """(N, side, side, 3) uint8 RGB to (N, width) float32 of unit length."""
        pixels = torch.from_numpy(images)
        if self.device.type == "cuda":
            pixels = pixels.pin_memory()
        pixels = pixels.to(self.device, non_blocking=self.device.type == "cuda").permute(0, 3, 1, 2)
        pixels = torch.addcmul(self._offset, pixels.float(), self._gain)
        if self._native_px:
            pixels = torch.nn.functional.interpolate(pixels, self._native_px, mode="bicubic", antialias=True)
        embeddings = self.tower(pixels.to(self._dtype))
        return torch.nn.functional.normalize(embeddings.float(), dim=1).cpu().numpy()


def _load_tower(files: ModelFiles) -> tuple[torch.nn.Module, int | None]:
    """The tower, and the one input size that it takes if it cannot take any."""
    model = files.config["model_cfg"]
    vision = dict(model["vision_cfg"])
    any_size = str(vision.get("timm_model_name")).startswith("vit_")
    if any_size:
        vision["timm_model_kwargs"] = {"dynamic_img_size": True, "dynamic_img_pad": True}
    # Building the text tower too, or drawing random weights first, would take ten times as long.
    tower = _build_tower(model, vision, "meta" if any_size else "cpu")
    with safe_open(files.weights, "pt") as weights:
        names = [name for name in weights.keys() if name.startswith("visual.")]  # noqa: SIM118
        tower.load_state_dict({name.removeprefix("visual."): weights.get_tensor(name) for name in names}, assign=True)
    return tower.eval().requires_grad_(False), None if any_size else vision["image_size"]


def _build_tower(model: dict[str, Any], vision: dict[str, Any], device: str) -> torch.nn.Module:
    if device == "meta" and (vision.get("timm_pool"), vision.get("timm_proj")) == ("map", "none"):
        import timm  # SigLIP's tower is timm's model alone, and importing open_clip takes up to 1.5 s more

        with torch.device(device):
            options = {"img_size": vision["image_size"], **vision["timm_model_kwargs"]}
            trunk = timm.create_model(vision["timm_model_name"], num_classes=0, global_pool="map", **options)
        return torch.nn.Sequential(OrderedDict(trunk=trunk))
    from open_clip.model import _build_vision_tower

    with torch.device(device):
        return _build_vision_tower(model["embed_dim"], vision, quick_gelu=model.get("quick_gelu", False))


def choose_device(name: str | None) -> torch.device:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    try:
        device = torch.device(name or accelerator or "cpu")
    except RuntimeError as error:
        raise UsageError(f"{name!r} is not a device; use cpu, cuda, cuda:N or mps") from error
    present = accelerator and device.type == accelerator.type and (device.index or 0) < torch.accelerator.device_count()
    if device.type != "cpu" and not present:
        raise UsageError(f"this machine has no {device} device")
    return device


def has_fast_bfloat16(device: torch.device) -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16")) if device.type == "cpu" else device.type == "cuda"


def _choose_precision(device: torch.device, name: str | None) -> str:
    offered = ["fp16", "fp32"] if device.type != "cpu" else ["int8", "fp32"] if int8.is_fast() else ["fp32"]
    if name and name not in offered:
        raise UsageError(f"precision on this {device.type} must be {' or '.join(offered)}, not {name!r}")
    return name or offered[0]
