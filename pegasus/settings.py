"""Everything that decides what a store holds, and the TOML file that sets it."""

from __future__ import annotations

import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from pegasus.boundaries.settings import DetectorSettings
from pegasus.errors import UsageError
from pegasus.tokens.settings import TokenSettings


@dataclass(frozen=True)
class Settings:
    detector: DetectorSettings = field(default_factory=DetectorSettings)
    tokens: TokenSettings = field(default_factory=TokenSettings)
    embeddings: bool = True  # keep the backbone's embeddings, for new heads and search
    pixels: bool = False  # keep a video of the settled frames, for `reconstruct`


def read_settings(path: str | os.PathLike[str] | None) -> Settings:
    """Read a TOML file whose keys are the fields of `Settings`. With no file, give the defaults."""
    if path is None:
        return Settings()
    try:
        table = tomllib.loads(Path(path).read_text("utf-8-sig"))
        settings = msgspec.convert(table, Settings)
    except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"{path}: not a settings file: {error}") from error
    if unknown := _unknown_keys(table, msgspec.to_builtins(settings)):
        raise UsageError(f"{path}: unknown setting {', '.join(unknown)}")
    return settings


def _unknown_keys(given: dict, known: dict) -> list[str]:
    nested = [
        f"{name}.{key}"
        for name, table in given.items()
        if isinstance(known.get(name), dict)
        for key in _unknown_keys(table, known[name])
    ]
    return [key for key in given if key not in known] + nested
