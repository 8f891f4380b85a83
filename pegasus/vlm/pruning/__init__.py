"""Prune a vision-language-action model's visual tokens, step by step, with no retraining."""

from typing import TYPE_CHECKING, Any

from pegasus.errors import UsageError
from pegasus.vlm.interface import INSTALL_VLM
from pegasus.vlm.pruning.choice import FULL_EVERY_STEPS, KEEP, WINDOW_STEPS, Choice

if TYPE_CHECKING:
    from pegasus.vlm.pruning.pruner import Pruner


def prune(
    model: Any, keep: float = KEEP, *, window_steps: int = WINDOW_STEPS, full_every_steps: int = FULL_EVERY_STEPS
) -> Pruner:
    """Inside a `with` block, each call of a transformers model that has images is a step, and reads `keep` of them.

    Attention is smoothed over `window_steps`. The first step, and one in `full_every_steps`, reads everything.
    """
    try:
        from pegasus.vlm.pruning.pruner import Pruner
    except ImportError as error:
        raise UsageError(f"pruning needs {error.name}: {INSTALL_VLM}") from error
    return Pruner(model, Choice(keep, window_steps, full_every_steps))
