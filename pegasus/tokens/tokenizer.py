"""From shots to tokens: the half of encoding that runs the backbone and the heads."""

from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING

import numpy as np

from pegasus.tokens.cache import CACHE_IMAGES
from pegasus.tokens.model import Model
from pegasus.tokens.steps import NONE, EncodedStep, Shot, Step, Tokens

if TYPE_CHECKING:
    from pegasus.tokens.heads import Heads

MAX_IMAGES_AHEAD = 1024
STEPS_AT_ONCE = 32


class Tokenizer:
    """Tokenizes one recording's shots in order, letting the backbone run behind so that its batches are full."""

    def __init__(self, model: Model) -> None:
        self._model, self._embedder = model, model.embedder
        self._pending: deque[tuple[Step, list[Future[np.ndarray]]]] = deque()
        self._pending_images = 0
        self._embeddings: dict[int, np.ndarray] = {}
        self._count = 0

    def push(self, shot: Shot) -> list[EncodedStep]:
        """Queue a shot and return the earlier steps that are ready. It waits only when far ahead of the backbone."""
        self._pending.append((shot.step, self._embedder.submit(shot.images)))
        self._pending_images += len(shot.images) + 1
        ready = len(self._pending) >= STEPS_AT_ONCE and all(
            future.done() for index in range(STEPS_AT_ONCE) for future in self._pending[index][1]
        )
        return self._finish() if ready or self._pending_images > MAX_IMAGES_AHEAD else []

    def drain(self) -> list[EncodedStep]:
        """Wait for every queued step."""
        finished: list[EncodedStep] = []
        if self._pending:
            self._embedder.hurry()
        while self._pending:
            finished += self._finish()
        return finished

    def _finish(self) -> list[EncodedStep]:
        taken = [self._pending.popleft() for _ in range(min(STEPS_AT_ONCE, len(self._pending)))]
        if not all(future.running() or future.done() for _, futures in taken for future in futures):
            self._embedder.hurry()
        steps, width = [step for step, _ in taken], self._model.files.width
        new = [np.array([each.result() for each in futures], np.float16).reshape(-1, width) for _, futures in taken]
        for embeddings in new:
            self._embeddings.update(enumerate(embeddings, self._count))
            self._count += len(embeddings)
            self._pending_images -= len(embeddings) + 1
        heads = self._model.heads
        tokens = self._embedder.run_aside(lambda: apply_heads(heads, steps, self._embeddings)) if heads else None
        # A later step can only name an image that is on screen or still in the numbering's cache.
        needed = {*steps[-1].cell_ids.tolist(), *range(max(0, self._count - CACHE_IMAGES), self._count)}
        self._embeddings = {number: self._embeddings[number] for number in needed}
        return [EncodedStep(step, new[index], tokens[index] if tokens else None) for index, step in enumerate(steps)]


def apply_heads(heads: Heads, steps: Sequence[Step], embeddings: Mapping[int, np.ndarray] | np.ndarray) -> list[Tokens]:
    """The tokens of some steps of one recording. A step's tokens do not depend on the other steps."""
    import torch

    from pegasus.tokens.heads import Events

    ids = np.array([[*step.cell_ids, step.keyframe_id, *step.region_ids.ravel()] for step in steps])
    used, inverse = np.unique(np.where(ids == NONE, ids[0, 0], ids), return_inverse=True)
    places, cells = torch.from_numpy(inverse.reshape(ids.shape)), len(steps[0].grid)
    with torch.inference_mode():
        vectors = torch.from_numpy(np.stack([embeddings[number] for number in used])).float()
        # In float64 an embedding's token rounds the same way whatever batch it is in.
        projected = (vectors.double() @ heads.projection.weight.double().T).half()[places[:, : cells + 1]]
        deltas = heads.delta.encode(vectors[places[:, cells + 1 :: 2]], vectors[places[:, cells + 2 :: 2]])
        summaries = heads.summarize(projected[:, :cells].float(), deltas, Events.of(steps))
    return [
        Tokens(
            cells=projected[index, :cells].numpy(),
            keyframe=projected[index, cells : cells + (step.keyframe_id != NONE)].numpy(),
            deltas=deltas[index, : len(step.event.boxes) if step.event else 0].half().numpy(),
            summaries=summaries[index, : None if step.event else 0].half().numpy(),
        )
        for index, step in enumerate(steps)
    ]
