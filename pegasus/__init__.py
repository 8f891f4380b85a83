"""Pegasus turns screen recordings into short token sequences by encoding only the moments of change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pegasus.errors import LogError, ModelError, PegasusError, StoreError, UsageError, VideoError

if TYPE_CHECKING:
    from pegasus.actions.build import build_dataset
    from pegasus.actions.labeller import LabelOptions
    from pegasus.actions.labels import read_trajectory
    from pegasus.batch.reproject import reproject
    from pegasus.batch.run import encode, encode_many
    from pegasus.boundaries import BoundaryDetector, DetectorSettings, Event, detect
    from pegasus.dataset import TokenDataset
    from pegasus.encoder import Encoder
    from pegasus.recording import Recording, load
    from pegasus.settings import Settings
    from pegasus.store.sequence import Sequence
    from pegasus.tokens.model import Model
    from pegasus.tokens.settings import TokenSettings
    from pegasus.tokens.steps import KINDS
    from pegasus.video import Frame

__all__ = [
    "KINDS", "BoundaryDetector", "DetectorSettings", "Encoder", "Event", "Frame", "LabelOptions", "LogError", "Model",
    "ModelError", "PegasusError", "Recording", "Sequence", "Settings", "StoreError", "TokenDataset", "TokenSettings",
    "UsageError", "VideoError", "build_dataset", "detect", "encode", "encode_many", "load", "read_trajectory",
    "reproject",
]  # fmt: skip

# Names load on first use, so that no one waits for libraries that their job does not need.
_HOMES = {
    "actions.build": ("build_dataset",),
    "actions.labeller": ("LabelOptions",),
    "actions.labels": ("read_trajectory",),
    "batch.reproject": ("reproject",),
    "batch.run": ("encode", "encode_many"),
    "boundaries": ("BoundaryDetector", "DetectorSettings", "Event", "detect"),
    "dataset": ("TokenDataset",),
    "encoder": ("Encoder",),
    "recording": ("Recording", "load"),
    "settings": ("Settings",),
    "store.sequence": ("Sequence",),
    "tokens.model": ("Model",),
    "tokens.settings": ("TokenSettings",),
    "tokens.steps": ("KINDS",),
    "video": ("Frame",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
