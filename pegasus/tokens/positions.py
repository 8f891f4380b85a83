"""Features of where and when a token is. NumPy alone, so that reading a store needs no torch."""

from dataclasses import dataclass

import numpy as np

from pegasus.tokens.steps import DELTA_WIDTH, KINDS, TOKEN_WIDTH

PLACE_OCTAVES = 5
PLACE_FEATURES = len(KINDS) + 2 + 4 * 2 * PLACE_OCTAVES
TIME_PERIODS_S = np.geomspace(0.1, 100_000, TOKEN_WIDTH // 2)
TIME_NORM = 0.25  # beside tokens of about unit length


def place_features(kind_index: np.ndarray, box_shares: np.ndarray) -> np.ndarray:
    """(...,) indices into KINDS and (..., 4) boxes as fractions of the frame, to (..., PLACE_FEATURES)."""
    angles = (box_shares[..., None] * np.pi * 2.0 ** np.arange(PLACE_OCTAVES)).reshape(*kind_index.shape, -1)
    log_sides = np.log(np.maximum(box_shares[..., 2:] - box_shares[..., :2], 1e-3)) / 2
    waves = np.concatenate([np.sin(angles), np.cos(angles)], axis=-1) / PLACE_OCTAVES
    return np.concatenate([np.eye(len(KINDS))[kind_index], log_sides, waves], axis=-1, dtype=np.float32)


def time_encoding(time_s: np.ndarray) -> np.ndarray:
    """(...,) seconds to (..., 256) sinusoids."""
    angles = 2 * np.pi * time_s[..., None] / TIME_PERIODS_S
    waves = np.concatenate([np.sin(angles), np.cos(angles)], axis=-1, dtype=np.float32)
    return waves * (TIME_NORM / len(TIME_PERIODS_S) ** 0.5)


@dataclass(frozen=True)
class Basis:
    """The learned arrays that a sequence needs. Every store carries them, stacked as one."""

    stacked: np.ndarray  # (ROWS, 256)

    ROWS = DELTA_WIDTH + PLACE_FEATURES + 1

    @property
    def lift(self) -> np.ndarray:
        """From a delta's 128 dimensions to a token's 256."""
        return self.stacked[:DELTA_WIDTH]

    @property
    def places(self) -> np.ndarray:
        """From `place_features` to a position encoding."""
        return self.stacked[DELTA_WIDTH:-1]

    @property
    def separator(self) -> np.ndarray:
        return self.stacked[-1]
