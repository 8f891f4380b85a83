"""Vary what differs between users and screens but says nothing of the action."""

import torch
from torch import Tensor

from pegasus.actions.idm.clues import CUES, MARKS, POINTER_CUES, POINTER_MARKS
from pegasus.actions.idm.inputs import Batch
from pegasus.actions.idm.network import CLASSES

SCALES = (0.6, 1.9)  # from a shrunken upload to a Retina screen
WINDOWED_SHARE = 0.7  # of steps are shown as a part of a larger screen
NO_POINTER_SHARE = 0.1
NO_EMBEDDINGS_SHARE = 0.7  # of steps, so that an unseen application's looks cannot mislead
SLOWER_SHARE = 0.4
STRAY_POINTER_SHARE = 0.3
SWAPPED_SHARE = 0.5
STALE_PX, STALE_HIDDEN_SHARE = 40, 0.85
JITTER_PX = 3
PLAIN_KINDS = ("click", "key", "type", "scroll")  # those that are told apart by the pointer and the rhythm
INK_CUES = [index for index, name in enumerate(CUES) if name.endswith("ink")]
RESULT_CUES = [index for index, name in enumerate(CUES) if name.endswith(("score", "fill"))]


def augmented(batch: Batch, targets: dict[str, Tensor], mixed: bool) -> tuple[Batch, dict[str, Tensor]]:
    """The targets' places move with the screen. Steps trade results only if `mixed`."""
    kinds = targets["type"][..., 0]
    by_keyboard = _is_any(kinds, ("key", "type"))
    blind = (_draw(batch, len(kinds), 1) < NO_POINTER_SHARE) | _is_stale(batch, targets)
    swapped = _is_any(kinds, PLAIN_KINDS) & (_draw(batch, *kinds.shape) < SWAPPED_SHARE * mixed)
    swapped &= ~blind & ~batch.marks[..., 0, 0].isnan()
    batch = _with_other_results(batch, swapped, by_keyboard)
    batch = _with_stray_pointer(batch, by_keyboard & ~targets["xy_mask"].flatten(2).any(dim=2))
    batch, xy = _on_another_screen(batch, targets["xy"])
    marks = batch.marks + JITTER_PX * (_draw(batch, *batch.marks.shape[:3], 2).tile(2) - 0.5)
    cues = _at_another_pace(batch, by_keyboard)
    marks[blind, : len(POINTER_MARKS)] = cues[blind, : len(POINTER_CUES)] = torch.nan
    marks[blind, MARKS.index("nearest")] = torch.nan
    shown = (_draw(batch, *kinds.shape) >= NO_EMBEDDINGS_SHARE).flatten()[batch.step, None]
    batch = batch._replace(marks=marks, cues=cues, changes=batch.changes * shown)
    return batch, targets | {"xy": xy, "key": targets["key"].masked_fill(swapped[..., None], -1)}


def _is_any(kinds: Tensor, names: tuple[str, ...]) -> Tensor:
    return torch.isin(kinds, kinds.new_tensor([CLASSES.index(name) for name in names]))


def _is_stale(batch: Batch, targets: dict[str, Tensor]) -> Tensor:
    """Where the tracker lost the pointer and kept its old place. Left as they are, these make keys into clicks."""
    places = batch.marks[:, :, : len(POINTER_MARKS) - 1, :2]
    far = ((places - targets["xy"][:, :, :1, 0]).norm(dim=-1).nan_to_num(torch.inf) > STALE_PX).all(dim=-1)
    return far & targets["xy_mask"][..., 0, 0] & (_draw(batch, *far.shape) < STALE_HIDDEN_SHARE)


def _with_other_results(batch: Batch, swapped: Tensor, by_keyboard: Tensor) -> Batch:
    """In another program a click, a key or typing may do anything, so these steps trade what changed on screen."""
    chosen = swapped.flatten().nonzero()[:, 0]
    donors = torch.arange(swapped.numel(), device=swapped.device)
    donors[chosen] = chosen[torch.randperm(len(chosen))]
    marks, cues = batch.marks.flatten(0, 1).clone(), batch.cues.flatten(0, 1).clone()
    marks[:, len(POINTER_MARKS) :] = marks[donors, len(POINTER_MARKS) :]
    cues[:, RESULT_CUES] = cues[donors][:, RESULT_CUES]
    # Ink tells a letter from a deletion, so only the pointer's actions trade it.
    cues[:, INK_CUES] = torch.where(by_keyboard.view(-1, 1), cues, cues[donors])[:, INK_CUES]
    return batch._replace(
        marks=marks.view_as(batch.marks), cues=cues.view_as(batch.cues), step=donors.argsort()[batch.step]
    )


def _draw(batch: Batch, *shape: int) -> Tensor:
    return torch.rand(shape).to(batch.cues.device)


def _with_stray_pointer(batch: Batch, by_keyboard: Tensor) -> Batch:
    """A key does the same wherever the pointer lies, even in the midst of the change."""
    shape, marks = by_keyboard.shape, batch.marks.clone()
    low, high = marks[:, :, MARKS.index("box0")].chunk(2, dim=-1)
    shift = (low + (high - low) * _draw(batch, *shape, 2) - marks[:, :, MARKS.index("rest"), :2]).nan_to_num()
    moved = by_keyboard & (_draw(batch, *shape) < STRAY_POINTER_SHARE)
    marks[:, :, : len(POINTER_MARKS)] += (shift * moved[..., None]).tile(2)[:, :, None]
    return batch._replace(marks=marks)


def _on_another_screen(batch: Batch, xy: Tensor) -> tuple[Batch, Tensor]:
    """Each step moves on its own, so that no place on screen can be learnt by heart."""
    shape = batch.cues.shape[:2]
    scale = SCALES[0] * (SCALES[1] / SCALES[0]) ** _draw(batch, *shape, 1)
    spare = batch.frame * _draw(batch, *shape, 2) * (_draw(batch, *shape, 1) < WINDOWED_SHARE)
    shift = spare * _draw(batch, *shape, 2)
    return batch._replace(
        marks=(batch.marks + shift.tile(2)[:, :, None]) * scale[..., None],
        box=(batch.box + shift.tile(2).flatten(0, 1)[batch.step]) * scale.flatten(0, 1)[batch.step],
        frame=(batch.frame + spare) * scale,
    ), (xy + shift[:, :, None, None]) * scale[..., None, None]


def _at_another_pace(batch: Batch, by_keyboard: Tensor) -> Tensor:
    """A slower user waits longer between actions, and on the target, but the screen answers no slower."""
    shape, cues = batch.cues.shape[:2], batch.cues * (0.8 + 0.4 * _draw(batch, *batch.cues.shape))
    gap_s, rested_s, approached = (cues[..., list(CUES).index(name)] for name in ("gap_s", "rested_s", "approached"))
    slower = _draw(batch, shape[0], 1) < SLOWER_SHARE
    wait_s = slower * (gap_s > 0.3) * 2 * _draw(batch, *shape)
    aimed = (approached > 0) & ~by_keyboard
    rested_s.add_(torch.where(aimed, slower * 0.4 * _draw(batch, *shape), wait_s)).clamp_(max=3)
    gap_s.add_(wait_s).clamp_(max=2)
    return cues
