"""The detectors' settings. One set of defaults serves every recording."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

Score = Literal["local", "paper", "rgb"]
RANGES = {
    "sigmas": (0, 100),
    "score_floor": (0, 30),
    "score_ceiling": (0, 30),
    "strictness": (0.5, 10),
    "merge_s": (0, 60),
    "run_s": (0, 60),
    "piece_s": (0.5, 3600),
    "lookahead_s": (0, 10),
    "chapter_s": (15, 1e9),
}


def check_ranges(settings: object, ranges: Mapping[str, tuple[float, float]]) -> None:
    for name, (low, high) in ranges.items():
        if not low <= getattr(settings, name) <= high:
            raise ValueError(f"{name} must be from {low} to {high}, not {getattr(settings, name)}")


@dataclass(frozen=True)
class DetectorSettings:
    score: Score = "local"  # the others are whole-frame means, in LAB and in RGB
    sigmas: float = 0.75  # the threshold is this many deviations above the mean score
    score_floor: float = 5.3  # a local score below this never counts
    score_ceiling: float = 6.0  # and one above this always does
    strictness: float = 1.0  # scales the difference at which a pixel counts as changed
    merge_s: float = 0.3  # changes closer than this are one event
    run_s: float = 1.0  # the longest pause inside a run of typing, and the whole-frame scores' merging window
    piece_s: float = 5.0  # continuous change is cut into pieces of this length
    lookahead_s: float = 3.2  # how long a change waits to be judged
    chapter_s: int = 240  # how often a fresh detector takes over

    def __post_init__(self) -> None:
        if self.score not in get_args(Score):
            raise ValueError(f"score must be one of {', '.join(get_args(Score))}, not {self.score!r}")
        check_ranges(self, RANGES)
        if self.score_floor > self.score_ceiling:
            raise ValueError(f"score_floor ({self.score_floor}) must not exceed score_ceiling ({self.score_ceiling})")
