"""Everything that decides what a store holds, and the TOML file that sets it."""

import os
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec

from pegasus.boundaries.natural.settings import NaturalSettings
from pegasus.boundaries.settings import DetectorSettings
from pegasus.errors import UsageError
from pegasus.tokens.settings import TokenSettings

Domain = Literal["screen", "natural"]


@dataclass(frozen=True)
class Settings:
    detector: DetectorSettings = field(default_factory=DetectorSettings)
    tokens: TokenSettings = field(default_factory=TokenSettings)
    embeddings: bool = True  # keep the backbone's embeddings, for new heads and search
    pixels: bool = False  # keep a video of the settled frames, for `reconstruct`
    domain: Domain = "screen"  # it chooses between `detector` and `natural`
    natural: NaturalSettings = field(default_factory=NaturalSettings)

    def __post_init__(self) -> None:
        if self.domain not in get_args(Domain):
            raise ValueError(f"domain must be 'screen' or 'natural', not {self.domain!r}")

    def in_use(self) -> dict[str, Any]:
        """As a store records them: plain values, without the other domain's."""
        unused = "natural" if self.domain == "screen" else "detector"
        return {name: value for name, value in msgspec.json.decode(msgspec.json.encode(self)).items() if name != unused}


def read_settings(path: str | os.PathLike[str] | None, domain: Domain | None = None) -> Settings:
    """Read a TOML file whose keys are the fields of `Settings`. With no file, give the defaults."""
    if path is None:
        return Settings(domain=domain or "screen")
    try:
        table = tomllib.loads(Path(path).read_text("utf-8-sig"))
        settings = msgspec.convert(table, Settings)
    except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"{path}: not a settings file: {error}") from error
    if unknown := _unknown_keys(table, msgspec.to_builtins(settings)):
        raise UsageError(f"{path}: unknown setting {', '.join(unknown)}")
    return replace(settings, domain=domain or settings.domain)


def _unknown_keys(given: dict, known: dict) -> list[str]:
    nested = [
        f"{name}.{key}"
        for name, table in given.items()
        if isinstance(known.get(name), dict)
        for key in _unknown_keys(table, known[name])
    ]
    return [key for key in given if key not in known] + nested
