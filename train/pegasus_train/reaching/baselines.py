"""Other ways to prune, for comparison. Each serves one episode of passes with no cache, as the arm makes them."""

from contextlib import ExitStack
from typing import Any, Self

import numpy as np
from torch import Tensor, nn

from pegasus.vlm.attention import attending, attention_of_last, fused_attention
from pegasus.vlm.pruning.choice import FULL_EVERY_STEPS, WINDOW_STEPS, Choice, importance_of
from pegasus.vlm.pruning.layouts import Layout
from pegasus.vlm.pruning.pruner import Changes

FASTV_LAYER = 2  # the first layer that lacks the pruned tokens


class RandomChoice(Choice):
    """As many tokens as ours, on the same schedule, and skipped in the encoder too."""

    def __init__(self, keep: float) -> None:
        super().__init__(keep, WINDOW_STEPS, FULL_EVERY_STEPS)
        self._rng = np.random.default_rng(0)

    def kept(self, changes: np.ndarray) -> np.ndarray:
        return np.sort(self._rng.choice(len(changes), len(super().kept(changes)), replace=False))


class FastV:
    """Keeps what the last token attends to most in an early layer. The vision encoder has run in full by then."""

    def __init__(self, model: Any, keep: float) -> None:
        self._layout, self._keep = Layout(model), keep
        self.kept = np.empty(0, int)

    def moved(self, movement: np.ndarray) -> None:
        pass

    def __enter__(self) -> Self:
        layers, self._hooks = self._layout.language.layers, ExitStack()
        self._hooks.enter_context(attending([layers[FASTV_LAYER - 1].self_attn], self._attend))
        self._hooks.enter_context(self._layout.whole.register_forward_pre_hook(self._begin, with_kwargs=True))
        for layer in layers[FASTV_LAYER:]:
            self._hooks.enter_context(layer.register_forward_pre_hook(self._remove, with_kwargs=True))
        return self

    def __exit__(self, *_error: object) -> None:
        self._hooks.close()

    def _begin(self, _model: nn.Module, _arguments: tuple, options: dict[str, Any]) -> None:
        self._is_visual = options["input_ids"][0] == self._layout.image_token_id

    def _choose(self, attention: np.ndarray) -> np.ndarray:
        return Choice.pick(attention[-1], np.zeros(attention.shape[1]), self._keep)

    def _attend(
        self, module: nn.Module, query: Tensor, key: Tensor, *arguments: Any, **options: Any
    ) -> tuple[Tensor, None]:
        visual = self._is_visual.nonzero()[:, 0]
        attention = attention_of_last(key.shape[2] - 1 - int(visual[-1]), query, key, options["scaling"])
        self.kept = self._choose(attention[:, visual].cpu().numpy())
        self._stays = (~self._is_visual).index_fill(0, visual[self.kept], True)
        return fused_attention(module, query, key, *arguments, **options)

    def _remove(self, _layer: nn.Module, arguments: tuple, options: dict[str, Any]) -> tuple[tuple, dict[str, Any]]:
        hidden, stays = arguments[0], self._stays
        places = tuple(each[:, stays] for each in options["position_embeddings"])
        hidden = hidden[:, stays] if hidden.shape[1] == len(stays) else hidden
        return (hidden,), options | {"position_embeddings": places, "attention_mask": None}


class WithoutHistory(FastV):
    """Our importance and changed patches, but from this step's attention alone, so it too must prune late."""

    _changes: Changes | None = None

    def _begin(self, model: nn.Module, arguments: tuple, options: dict[str, Any]) -> None:
        super()._begin(model, arguments, options)
        patches = self._layout.patches(options["pixel_values"][0], None)
        self._changed, self._changes = (self._changes or Changes(patches)).of(patches), Changes(patches)

    def _choose(self, attention: np.ndarray) -> np.ndarray:
        return Choice.pick(importance_of(attention), self._changed, self._keep)
