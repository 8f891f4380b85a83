"""Stand between some of a model's attention modules and the fused kernel, for as long as a context lasts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward as fused_attention
from transformers.masking_utils import sdpa_mask

from pegasus.errors import UsageError

NAME = "pegasus_sdpa"
type Attend = Callable[..., tuple[Tensor, None]]  # as `fused_attention`
_ATTENDS: dict[nn.Module, Attend] = {}


def _attend(module: nn.Module, *arguments: Any, **options: Any) -> tuple[Tensor, None]:
    return _ATTENDS.get(module, fused_attention)(module, *arguments, **options)


AttentionInterface.register(NAME, _attend)
AttentionMaskInterface.register(NAME, sdpa_mask)


@contextmanager
def attending(modules: Sequence[Any], attend: Attend) -> Iterator[None]:
    """The modules are those of one stack, which share a configuration."""
    config = modules[0].config
    usual = config._attn_implementation
    if usual == NAME:
        raise UsageError("this model is being pruned already")
    config._attn_implementation = NAME
    _ATTENDS.update(dict.fromkeys(modules, attend))
    try:
        yield
    finally:
        config._attn_implementation = usual
        for module in modules:
            del _ATTENDS[module]


def attention_of_last(rows: int, query: Tensor, key: Tensor, scaling: float) -> Tensor:
    """(rows, keys): the attention of the last queries alone, averaged over heads."""
    groups, length = key.shape[1], key.shape[2]
    queries = query[0, :, -rows:].unflatten(0, (groups, -1))
    scores = (queries @ key[0, :, None].transpose(-1, -2)).float() * scaling
    ahead = torch.ones(rows, length, dtype=torch.bool, device=key.device).triu(length - rows + 1)
    return scores.masked_fill(ahead, -torch.inf).softmax(dim=-1).mean(dim=(0, 1))
