"""Pegasus turns screen recordings into short token sequences by encoding only the moments of change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pegasus.errors import ModelError, PegasusError, StoreError, UsageError, VideoError

if TYPE_CHECKING:
    from pegasus.boundaries import BoundaryDetector, DetectorSettings, Event, detect
    from pegasus.settings import Settings
    from pegasus.tokens.settings import TokenSettings

# Names load on first use, so that no one waits for libraries that their job does not need.
_HOMES = {
    "boundaries": ("BoundaryDetector", "DetectorSettings", "Event", "detect"),
    "settings": ("Settings",),
    "tokens.settings": ("TokenSettings",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
