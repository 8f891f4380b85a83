"""How much of a region's change its stored delta brings back."""

from typing import Any

import numpy as np
import torch

from pegasus.recording import Recording
from pegasus.store.tables import EMBEDDING_ROWS, REGION_SLOTS
from pegasus.tokens.heads import Heads
from pegasus.tokens.steps import NONE


def score_deltas(recordings: list[Recording], heads: Heads) -> dict[str, Any]:
    """Shares of the squared error of guessing that nothing changed, on the backbone's unit-length embeddings."""
    errors, regions = np.zeros(3), 0
    for store in (recording.store for recording in recordings if "embeddings" in recording.record.arrays):
        pairs = store.read("rows")[:, EMBEDDING_ROWS, REGION_SLOTS].reshape(-1, 2)
        before, after = torch.from_numpy(store.read("embeddings")[pairs[pairs[:, 0] != NONE]]).float().unbind(dim=1)
        axes = heads.delta.pca_axes
        guesses = (
            before,
            heads.delta.decode(before, torch.tensor(store.read("deltas")).float()),
            torch.nn.functional.normalize(before + (after - before) @ axes.T @ axes),
        )
        errors += [float((guess - after).square().sum()) for guess in guesses]
        regions += len(before)
    removed, removed_by_pca = 1 - errors[1:] / errors[0] if errors[0] else (None, None)
    return {"delta_error_removed": removed, "delta_error_removed_pca": removed_by_pca, "delta_regions": regions}
