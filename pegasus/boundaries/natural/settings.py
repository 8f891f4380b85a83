"""The natural detector's settings. The paper leaves the weights out, so they were fitted on generated footage."""

from dataclasses import dataclass

from pegasus.boundaries.settings import check_ranges

RANGES = {
    **dict.fromkeys(("drift_weight", "motion_weight", "prediction_weight", "eta"), (0, 100)),
    "threshold": (0.001, 100),
    "average_rate": (0.001, 1),
    "pooling_s": (0.01, 3600),
    "piece_s": (0.5, 3600),
    "input_px": (16, 1024),
}


@dataclass(frozen=True)
class NaturalSettings:
    drift_weight: float = 0.7  # of one minus the cosine to the running average
    motion_weight: float = 0.2
    prediction_weight: float = 0.05  # low, since it was no help on real footage
    threshold: float = 0.23
    eta: float = 0.03  # how far the variance of recent motion raises the threshold
    average_rate: float = 0.5  # of the running average, for each sample
    pooling_s: float = 2.0  # a frame's weight in an event's embedding falls by e over this time from the boundary
    piece_s: float = 5.0  # continuous change is cut into pieces of this length
    input_px: int = 160

    def __post_init__(self) -> None:
        check_ranges(self, RANGES)
