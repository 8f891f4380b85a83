"""The hooks that carry out a `Choice` inside a model, and report its attention back."""

from contextlib import ExitStack
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from pegasus.errors import UsageError
from pegasus.vlm.attention import attending, attention_of_last, fused_attention
from pegasus.vlm.pruning.cache import count_dropped
from pegasus.vlm.pruning.choice import Choice
from pegasus.vlm.pruning.layouts import NO_TOKEN, Layout, Patches
from pegasus.vlm.pruning.skipping import Skipper


class Changes:
    """Compares each patch with its pixels when it was last encoded, so that slow changes add up."""

    def __init__(self, first: Patches) -> None:
        self._pixels, self._token = first.pixels.clone(), first.token

    def fits(self, patches: Patches) -> bool:
        return patches.pixels.shape == self._pixels.shape and torch.equal(patches.token, self._token)

    def of(self, patches: Patches) -> np.ndarray:
        """(tokens,): the mean difference of each one's most changed patch."""
        moved = (patches.pixels - self._pixels).abs().float().mean(dim=1)
        most = moved.new_zeros(int(self._token.max()) + 2).scatter_reduce(0, self._token - NO_TOKEN, moved, "amax")
        return most[1:].cpu().numpy()

    def accept(self, patches: Patches, rows: Tensor) -> None:
        self._pixels = self._pixels.index_copy(0, rows, patches.pixels[rows])


class Pruner:
    """After a step, `kept` has the indices of its visual tokens that stayed, and `positions` has the place in the
    prompt of each row of the model's output.
    """

    def __init__(self, model: Any, choice: Choice) -> None:
        self._layout, self._choice = Layout(model), choice
        self._skipper, self._hooks = Skipper(self._layout), ExitStack()
        self.reset()

    def reset(self) -> None:
        """Start a new episode."""
        self._choice.reset()
        self._skipper.context.clear()
        self._changes: Changes | None = None
        self.kept, self.positions = np.empty(0, int), torch.empty(0, dtype=torch.long)
        self._is_new_step = self._told_of_moves = False
        self._input_ids: Tensor | None = None
        self._columns: Tensor | None = None  # the kept visual tokens' places among the keys
        self._attention: list[Tensor] = []  # for each pass of this step, (rows, kept), summed over layers
        self._rows = self._dropped = self._token_count = 0

    def moved(self, movement: ArrayLike) -> None:
        """Give the last action's translation, in any unit. Until this is called, the pixels' change stands for it."""
        self._told_of_moves = True
        self._choice.moved(float(torch.as_tensor(movement).float().norm()))

    def __enter__(self) -> Self:
        layout, layers = self._layout, self._layout.language.layers
        with ExitStack() as stack:
            self._skipper.install(stack)
            stack.enter_context(attending([layer.self_attn for layer in layers], self._attend))
            stack.enter_context(layout.tower.register_forward_pre_hook(self._plan, with_kwargs=True))
            stack.enter_context(layout.whole.register_forward_pre_hook(self._note_ids, with_kwargs=True))
            stack.enter_context(layout.language.register_forward_pre_hook(self._remove, with_kwargs=True))
            stack.enter_context(layout.language.register_forward_hook(self._mend_cache))
            self._hooks = stack.pop_all()
        return self

    def __exit__(self, *_error: object) -> None:
        self._hooks.close()
        self.reset()

    def _plan(self, _tower: nn.Module, arguments: tuple, options: dict[str, Any]) -> None:
        patches = self._layout.patches(arguments[0] if arguments else options["pixel_values"], options.get("grid_thw"))
        if self._changes is None or not self._changes.fits(patches):
            self._choice.reset()  # other cameras or sizes have no history
            self._changes = Changes(patches)
        elif self._attention:
            self._choice.attended(self.kept, torch.cat(self._attention).cpu().numpy())
        changes = self._changes.of(patches)
        if not self._told_of_moves:
            self._choice.moved(float(changes.sum()))
        self.kept, self._token_count = self._choice.kept(changes), len(changes)
        wanted = torch.from_numpy(np.append(self.kept, NO_TOKEN)).to(patches.token.device)
        self._skipper.rows = torch.isin(patches.token, wanted).nonzero()[:, 0]
        self._changes.accept(patches, self._skipper.rows)
        self._is_new_step, self._attention = True, []

    def _note_ids(self, _model: nn.Module, arguments: tuple, options: dict[str, Any]) -> None:
        self._input_ids = arguments[0] if arguments else options.get("input_ids")

    def _remove(self, _language: nn.Module, arguments: tuple, options: dict[str, Any]) -> tuple[tuple, dict] | None:
        embeddings, cache = options.get("inputs_embeds"), options.get("cache")
        if embeddings is None:  # the language model was called by itself, on text
            self._columns, self._dropped = None, 0
            return None
        past = cache.get_seq_length() if cache is not None else 0
        self._rows, self._dropped = embeddings.shape[1], 0
        # Decoding with no cache passes the same images' features again, and what was skipped must go each time.
        image_tokens = 0 if self._input_ids is None else int((self._input_ids == self._layout.image_token_id).sum())
        if not (self._is_new_step or image_tokens == self._token_count > 0):
            self._columns = self._columns if past else None  # an action's later tokens, or a prompt with no image
            return None
        self._is_new_step, visual = False, self._visual_places(options)
        stays = torch.ones(self._rows, dtype=torch.bool, device=visual.device).index_fill(0, visual, False)
        stays[visual[self.kept]] = True
        self.positions, self._dropped = stays.nonzero()[:, 0], len(visual) - len(self.kept)
        stored = cache.get_mask_sizes(0, 0)[0] if cache is not None and past else 0
        self._columns = stored + torch.searchsorted(self.positions, visual[self.kept])
        self._rows = max(self._rows - 1 - int(visual[-1]), 1)
        position_ids = options.get("position_ids")
        if position_ids is None:
            position_ids = past + torch.arange(len(stays), device=stays.device)[None]
        # With no mask, gaps in the position ids would be taken for the starts of packed sequences.
        mask = torch.ones(1, past + len(self.positions), dtype=torch.long, device=stays.device)
        kept = {"inputs_embeds": embeddings[:, stays], "position_ids": position_ids[..., stays], "attention_mask": mask}
        return arguments, options | kept

    def _visual_places(self, options: dict[str, Any]) -> Tensor:
        ids, mask = self._input_ids, options.get("attention_mask")
        unpadded = mask is None or (torch.is_tensor(mask) and mask.ndim == 2 and mask.all())
        if ids is None or len(ids) != 1 or not unpadded:
            self.reset()
            raise UsageError("pruning needs input_ids for one episode: no batch, beams, padding or static cache")
        visual = (ids[0] == self._layout.image_token_id).nonzero()[:, 0]
        if len(visual) != self._token_count:
            self.reset()
            raise UsageError(
                f"the prompt has {len(visual)} image tokens, not {self._token_count}; give images, not video"
            )
        return visual

    def _attend(self, module: Any, query: Tensor, key: Tensor, *arguments: Any, **options: Any) -> tuple[Tensor, None]:
        """Only the rows after the images are scored here: the instruction's, and the action's as it is decoded."""
        if self._columns is not None:
            with torch.no_grad():
                attention = attention_of_last(self._rows, query, key, options["scaling"])[:, self._columns]
            if module.layer_idx:
                self._attention[-1] += attention
            else:
                self._attention.append(attention)
        return fused_attention(module, query, key, *arguments, **options)

    def _mend_cache(self, _language: nn.Module, _arguments: tuple, output: Any) -> None:
        if self._dropped and output.cache is not None:
            count_dropped(output.cache, self._dropped)
