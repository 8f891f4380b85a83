"""Intervals for differences between methods that were run on the same items."""

import numpy as np
from scipy.stats import bootstrap


def paired_difference(gains: np.ndarray, counts: np.ndarray) -> dict[str, float | None]:
    """`gains` is each recording's surplus of right answers among its `counts`. Recordings are resampled whole."""

    def mean(gains: np.ndarray, counts: np.ndarray, axis: int = -1) -> np.ndarray:
        return gains.sum(axis=axis) / np.maximum(counts.sum(axis=axis), 1)

    low = high = None
    if len(gains) > 1:
        low, high = map(
            float, bootstrap((gains, counts), mean, paired=True, method="percentile", rng=0).confidence_interval
        )
    return {"difference": float(mean(gains, counts)), "low_95": low, "high_95": high}
