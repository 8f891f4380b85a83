"""Run a vision encoder on some of its rows alone.

They still attend to the others, through the keys and values from when those were last encoded. So a token that is
kept comes out nearly as it would from the whole image, which a model that was not retrained relies on.
"""

from contextlib import ExitStack
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from pegasus.vlm.attention import attending, fused_attention
from pegasus.vlm.pruning.layouts import Layout


class Skipper:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.rows = torch.empty(0, dtype=torch.long)  # to encode, in order
        self.context: dict[nn.Module, tuple[Tensor, Tensor]] = {}  # keys and values, each (1, heads, all rows, width)

    def install(self, stack: ExitStack) -> None:
        stack.enter_context(attending(self._layout.block_attentions, self._attend))
        for block in self._layout.blocks:
            stack.enter_context(block.register_forward_pre_hook(self._gather, with_kwargs=True))
            stack.enter_context(block.register_forward_hook(self._scatter, prepend=True))

    def _gather(self, _block: nn.Module, arguments: tuple, options: dict[str, Any]) -> tuple[tuple, dict[str, Any]]:
        """`_edges` bound the runs of rows that attend to one another: images, or Qwen's windows."""
        self._whole, rest = arguments[0], arguments[1:]
        hidden = self._whole.flatten(0, -2)[self.rows]
        if "cu_seqlens" not in options:
            self._edges = torch.arange(len(self._whole) + 1) * self._whole.shape[1]
            return (hidden[None], *rest), options
        self._edges, places = options["cu_seqlens"].cpu(), options["position_embeddings"]
        one_run = options["cu_seqlens"].new_tensor([0, len(self.rows)])
        return (hidden, *rest), options | {
            "cu_seqlens": one_run,
            "position_embeddings": tuple(each[self.rows] for each in places),
        }

    def _scatter(self, _block: nn.Module, _arguments: tuple, output: Tensor) -> Tensor:
        """Skipped rows pass through unchanged, and their tokens are removed before the language model."""
        return self._whole.flatten(0, -2).index_copy(0, self.rows, output.flatten(0, -2)).view_as(self._whole)

    def _attend(
        self,
        module: nn.Module,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attention_mask: Tensor | None,
        **options: Any,
    ) -> tuple[Tensor, None]:
        if len(self.rows) < self._edges[-1]:
            key, value = (
                old.index_copy(2, self.rows, new) for old, new in zip(self.context[module], (key, value), strict=True)
            )
        options["is_causal"] = False
        self.context[module] = key.detach(), value.detach()
        own_edges, outputs = torch.searchsorted(self.rows.cpu(), self._edges.long()).tolist(), []
        runs = zip(pairwise(self._edges.tolist()), pairwise(own_edges), strict=True)
        for image, ((low, high), (first, stop)) in enumerate(runs):
            if first < stop:
                # The mask hides padding, so one row of it serves every query.
                mask = None if attention_mask is None else attention_mask[image, None, :, :1]
                inputs = query[:, :, first:stop], key[:, :, low:high], value[:, :, low:high]
                outputs.append(fused_attention(module, *inputs, mask, **options)[0])
        return torch.cat(outputs, dim=1), None
