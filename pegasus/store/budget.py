"""Meet a token budget by dropping the least informative tokens first."""

from dataclasses import replace

import numpy as np

from pegasus.store.sequence import DELTA, GRID, KEYFRAME, SUMMARY, Sequence

# Tokens are ranked by how far they move their place on screen, which is at most 2. These stand outside that scale.
FIRST_SUMMARY, SECOND_SUMMARY, FIRST_SIGHT, SEPARATOR_WORTH = 30.0, 20.0, 10.0, 1e-6
DELTA_WEIGHT = 0.25  # a delta says again, in more detail, what its cells say


def trim(sequence: Sequence, max_tokens: int) -> Sequence:
    """Keeps, in this order: summaries, the opening grid, the tokens that change most, separators, repeated cells."""
    if max_tokens < 1:
        raise ValueError(f"max_tokens must be at least 1, not {max_tokens}")
    if len(sequence) <= max_tokens:
        return sequence
    # Ties are spread over the whole sequence, so that no stretch of time loses everything.
    scatter = sequence.step * (5**0.5 - 1) / 2 % 1
    kept = np.lexsort((scatter, -_worth(sequence)))[:max_tokens]
    return replace(sequence.select(np.sort(kept)), trimmed=True)


def _worth(sequence: Sequence) -> np.ndarray:
    kinds, worth = sequence.kind_index, np.full(len(sequence), SEPARATOR_WORTH)
    for slot in np.unique(sequence.slot[(kinds == GRID) | (kinds == KEYFRAME)]):
        rows = np.flatnonzero(sequence.slot == slot)
        worth[rows] = [FIRST_SIGHT, *np.linalg.norm(np.diff(sequence.tokens[rows], axis=0), axis=1)]
    worth[kinds == DELTA] = DELTA_WEIGHT * np.linalg.norm(sequence.tokens[kinds == DELTA], axis=1)
    worth[kinds == SUMMARY] = np.resize([FIRST_SUMMARY, SECOND_SUMMARY], np.count_nonzero(kinds == SUMMARY))
    return worth
