"""The detectors' settings. One set of defaults serves every recording."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class DetectorSettings:
    score: Literal["local", "paper", "rgb"] = "local"  # the others are whole-frame means, in LAB and in RGB
    sigmas: float = 0.75
    score_floor: float = 5.3
    score_ceiling: float = 6.0
    strictness: float = 1.0  # scales the difference at which a pixel counts as changed
    merge_s: float = 0.3  # changes closer than this are one event
    run_s: float = 1.0  # the longest pause inside a run of typing
    piece_s: float = 5.0  # continuous change is cut into pieces of this length
    lookahead_s: float = 3.2
