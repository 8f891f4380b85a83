"""Which visual tokens a step keeps: those that changed, and those that recent steps attended to."""

import math
from collections import deque

import numpy as np

from pegasus.errors import UsageError

KEEP, WINDOW_STEPS, FULL_EVERY_STEPS = 0.35, 3, 10
DECAY = 0.8  # the weight of a step's attention, against the next step's
CHANGED_LEVEL = 0.06  # a patch's mean difference in the model's own units; about 8 levels of 255
CHANGED_SHARE = 0.6  # the most of a step's tokens that change may claim, for when the camera itself moves
FINE_SHARE, FINE_GAIN = 0.4, 1.5  # a movement below this share of the episode's largest keeps this much more


def importance_of(attention: np.ndarray) -> np.ndarray:
    """(rows, tokens) to (tokens,). A token that one word singles out matters more than one that all rows rest on."""
    return attention.max(axis=0) ** 2 / np.maximum(attention.mean(axis=0), np.finfo(np.float32).tiny)


class Choice:
    def __init__(self, keep: float, window_steps: int, full_every_steps: int) -> None:
        if not 0 < keep <= 1:
            raise UsageError(f"keep must be above 0 and at most 1, not {keep}")
        if min(window_steps, full_every_steps) < 1:
            raise UsageError(f"the numbers of steps must be at least 1, not {window_steps} and {full_every_steps}")
        self._keep, self._full_every_steps = keep, full_every_steps
        self._attention: deque[np.ndarray] = deque(maxlen=window_steps)
        self.reset()

    def reset(self) -> None:
        self._attention.clear()
        self._steps, self._largest_move, self._fine = 0, 0.0, False

    def moved(self, distance: float) -> None:
        self._largest_move = max(self._largest_move, distance)
        self._fine = distance < FINE_SHARE * self._largest_move

    def kept(self, changes: np.ndarray) -> np.ndarray:
        """(tokens,) how far each has moved since it was last encoded, to the indices that stay, in order."""
        due, self._steps = self._steps % self._full_every_steps == 0, self._steps + 1
        if due or not self._attention:
            return np.arange(len(changes))
        weights = DECAY ** np.arange(len(self._attention))[::-1]
        return self.pick(weights @ np.array(self._attention), changes, self._keep * (FINE_GAIN if self._fine else 1))

    @staticmethod
    def pick(importance: np.ndarray, changes: np.ndarray, share: float) -> np.ndarray:
        count = math.ceil(share * len(changes))
        changed = np.argsort(-changes, kind="stable")[: int(CHANGED_SHARE * count)]
        importance = importance.astype(float)
        importance[changed[changes[changed] > CHANGED_LEVEL]] = np.inf
        return np.sort(np.argsort(-importance, kind="stable")[:count])

    def attended(self, kept: np.ndarray, attention: np.ndarray) -> None:
        """Take (rows, kept) attention. A dropped token keeps its last share, and the others divide the rest."""
        attention = importance_of(attention)
        whole = not self._attention or len(kept) == len(self._attention[-1])
        shares = np.full(len(kept), 1 / len(kept)) if whole else self._attention[-1].copy()
        shares[kept] = attention * shares[kept].sum() / max(attention.sum(), np.finfo(float).tiny)
        self._attention.append(shares)
