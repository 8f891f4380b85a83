"""The boundary score, from semantic drift, motion and prediction error, and its adaptive threshold."""

from collections import deque
from collections.abc import Callable

import numpy as np

from pegasus.boundaries.natural.sampling import Sample
from pegasus.boundaries.natural.settings import NaturalSettings

type Predict = Callable[[np.ndarray], np.ndarray]

WINDOW_SAMPLES = 8  # short, or a cut would dwarf the next, smaller boundary
# Min-max normalisation would stretch a still camera's noise to the whole range, so no range is taken as less.
LEAST_MOTION_RANGE, LEAST_ERROR_RANGE = 4.0, 0.3


class _MinMax:
    def __init__(self, least_range: float) -> None:
        self._least_range = least_range
        self._window: deque[float] = deque(maxlen=WINDOW_SAMPLES)

    def normalised(self, value: float) -> float:
        self._window.append(value)
        return (value - min(self._window)) / max(max(self._window) - min(self._window), self._least_range)


class Scorer:
    """The score itself is set against the threshold, as in the paper's Algorithm 1: its sigmoid could not reach it."""

    def __init__(self, settings: NaturalSettings, predict: Predict | None, first: Sample) -> None:
        self._settings, self._predict = settings, predict
        self._average = self._previous = first.embedding
        self._motion, self._error = _MinMax(LEAST_MOTION_RANGE), _MinMax(LEAST_ERROR_RANGE)
        self._motions: deque[float] = deque(maxlen=WINDOW_SAMPLES)

    def score(self, sample: Sample) -> tuple[float, float]:
        """The sample's score, and the threshold above which it is a boundary."""
        settings, embedding = self._settings, sample.embedding
        drift = 1 - float(embedding @ self._average) / float(np.linalg.norm(self._average))
        error = 0.0
        if self._predict and embedding is not self._previous:
            error = float(np.square(self._predict(self._previous) - embedding).sum())
        self._motions.append(self._motion.normalised(sample.motion))
        score = settings.drift_weight * drift + settings.motion_weight * self._motions[-1]
        score += settings.prediction_weight * self._error.normalised(error)
        threshold = settings.threshold * (1 + settings.eta * float(np.var(self._motions)))
        rate = 1.0 if score > threshold else settings.average_rate
        self._average, self._previous = (1 - rate) * self._average + rate * embedding, embedding
        return score, threshold
