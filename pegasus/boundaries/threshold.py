"""The adaptive threshold: the mean of recent scores plus a multiple of their deviation."""

import math


class RunningThreshold:
    """Old scores fade over `memory_s`. The floor and ceiling keep it sane on idle and on busy recordings."""

    def __init__(self, sigmas: float, floor: float = 0.0, ceiling: float = math.inf, memory_s: float = 10.0) -> None:
        self._sigmas, self._floor, self._ceiling, self._memory_s = sigmas, floor, ceiling, memory_s
        self._weight = self._total = self._total_squares = self._time_s = 0.0

    def add(self, score: float, time_s: float) -> None:
        fade = math.exp(min(self._time_s - time_s, 0) / self._memory_s)
        self._weight = self._weight * fade + 1
        self._total = self._total * fade + score
        self._total_squares = self._total_squares * fade + score**2
        self._time_s = time_s

    @property
    def value(self) -> float:
        mean = self._total / (self._weight or 1)
        variance = max(self._total_squares / (self._weight or 1) - mean**2, 0.0)
        return min(max(mean + self._sigmas * math.sqrt(variance), self._floor), self._ceiling)
