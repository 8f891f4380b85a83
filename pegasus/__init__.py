"""Pegasus turns screen recordings into short token sequences by encoding only the moments of change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pegasus.errors import EndpointError, LogError, ModelError, PegasusError, StoreError, UsageError, VideoError

if TYPE_CHECKING:
    from pegasus.actions.build import build_dataset
    from pegasus.actions.idm.run import label, label_many
    from pegasus.actions.labeller import LabelOptions
    from pegasus.actions.labels import read_trajectory
    from pegasus.actions.log import Action
    from pegasus.batch.reproject import reproject
    from pegasus.batch.run import encode, encode_many
    from pegasus.boundaries import BoundaryDetector, DetectorSettings, Event
    from pegasus.boundaries.natural.settings import NaturalSettings
    from pegasus.dataset import TokenDataset
    from pegasus.detection import detect
    from pegasus.encoder import Encoder
    from pegasus.exporting import export
    from pegasus.live import Watch
    from pegasus.live.narration import Narration
    from pegasus.recording import Recording, load
    from pegasus.searching import Searcher, search
    from pegasus.settings import Settings
    from pegasus.store.sequence import Sequence
    from pegasus.tokens.model import Model
    from pegasus.tokens.settings import TokenSettings
    from pegasus.tokens.steps import KINDS
    from pegasus.video import Frame
    from pegasus.viewer import view
    from pegasus.vlm.asking import ask
    from pegasus.vlm.interface import open_vlm
    from pegasus.vlm.pruning import prune

__all__ = [
    "KINDS", "Action", "BoundaryDetector", "DetectorSettings", "Encoder", "EndpointError", "Event", "Frame",
    "LabelOptions", "LogError", "Model", "ModelError", "Narration", "NaturalSettings", "PegasusError", "Recording",
    "Searcher", "Sequence", "Settings", "StoreError", "TokenDataset", "TokenSettings", "UsageError", "VideoError",
    "Watch", "ask", "build_dataset", "detect", "encode", "encode_many", "export", "label", "label_many", "load",
    "open_vlm", "prune", "read_trajectory", "reproject", "search", "view",
]  # fmt: skip

# Names load on first use, so that no one waits for libraries that their job does not need.
_HOMES = {
    "actions.build": ("build_dataset",),
    "actions.idm.run": ("label", "label_many"),
    "actions.log": ("Action",),
    "actions.labeller": ("LabelOptions",),
    "actions.labels": ("read_trajectory",),
    "batch.reproject": ("reproject",),
    "batch.run": ("encode", "encode_many"),
    "boundaries": ("BoundaryDetector", "DetectorSettings", "Event"),
    "boundaries.natural.settings": ("NaturalSettings",),
    "detection": ("detect",),
    "searching": ("Searcher", "search"),
    "dataset": ("TokenDataset",),
    "encoder": ("Encoder",),
    "exporting": ("export",),
    "viewer": ("view",),
    "live": ("Watch",),
    "live.narration": ("Narration",),
    "vlm.asking": ("ask",),
    "vlm.interface": ("open_vlm",),
    "vlm.pruning": ("prune",),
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
