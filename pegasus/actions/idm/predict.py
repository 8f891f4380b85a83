"""From steps to actions, in video seconds and pixels."""

from typing import Any

import numpy as np
import torch
from msgspec.structs import replace

from pegasus.actions.idm.clues import CUES, MARKS
from pegasus.actions.idm.inputs import Steps
from pegasus.actions.idm.network import CLASSES, SLOTS, WINDOW_STEPS, Network, Outputs
from pegasus.actions.keys import KEYS, MODIFIERS
from pegasus.actions.log import Action

WINDOWS_AT_ONCE = 256
NEAR_SHARE = 0.02  # of the diagonal
EDITS = [list(CUES).index(flag) for flag in ("cut", "zoom", "footage")]
NONE_CLASS, CONTINUED_CLASS = CLASSES.index("none"), CLASSES.index("continued")
LEAST_AMID_EDITS = 0.8  # confidence; in edited video, a doubtful action is too often a caption or a codec's doing
LONGEST_REACTION_S = 0.3
LONGEST_PAUSE_S = 1.5  # inside one action


def predict(network: Network, steps: Steps, window_steps: int = WINDOW_STEPS) -> list[Action]:
    """Typing comes without its text."""
    if not len(steps):
        return []
    outputs = _outputs(network, steps, min(window_steps, len(steps)))
    chances, points = outputs.types.softmax(dim=-1).numpy(), _likeliest_places(outputs, steps)
    actions: list[Action] = []
    for step in np.flatnonzero(~(steps.cues[:, EDITS] > 0).any(axis=1)).tolist():
        for slot in range(SLOTS):
            idle = chances[step, slot, [NONE_CLASS, CONTINUED_CLASS]]
            if idle.sum() >= 0.5:
                if not slot and idle[1] > idle[0] and actions:
                    actions[-1] = _continued(actions[-1], steps, step)
                break
            values = Outputs(*(tensor[step, slot] for tensor in outputs))
            earliest_s = actions[-1].time_s if actions else 0.0
            action = _action(values, chances[step, slot], points[step, slot], steps.span_s[step], earliest_s)
            edited = steps.cues[step, list(CUES).index("edits_nearby")] >= 2
            if not edited or (action.confidence or 0) >= LEAST_AMID_EDITS:
                actions.append(action)
    return actions


@torch.inference_mode()
def _outputs(network: Network, steps: Steps, length: int) -> Outputs:
    """Windows overlap by half, and each step is read from the one that has it nearest the middle."""
    stride, indices = max(length // 2, 1), np.arange(len(steps))
    starts = ((indices - length // 4) // stride * stride).clip(0, len(steps) - length)
    firsts, window = np.unique(starts, return_inverse=True)
    parts = [
        network(steps.batch(firsts[at : at + WINDOWS_AT_ONCE, None] + np.arange(length), network.order.device))
        for at in range(0, len(firsts), WINDOWS_AT_ONCE)
    ]
    return Outputs(*(torch.cat(tensors).cpu()[window, indices - starts] for tensors in zip(*parts, strict=True)))


def _likeliest_places(outputs: Outputs, steps: Steps) -> np.ndarray:
    """(steps, slots, 2, 2): of the mixture's parts, the one with the most probability near it."""
    frame = torch.from_numpy(steps.frame)[:, None, None]
    near_px = NEAR_SHARE * frame.norm(dim=-1, keepdim=True)
    mass = outputs.place_weights.exp() * (1 - (-near_px / outputs.spreads).exp()) ** 2
    agreeing = (-((torch.cdist(outputs.places, outputs.places) / near_px[..., None]) ** 2)).exp()
    best = (agreeing @ mass[..., None]).argmax(dim=-2, keepdim=True)
    return torch.minimum(outputs.places.take_along_dim(best, dim=-2)[..., 0, :].clamp(min=0), frame - 1).numpy()


def _action(values: Outputs, chances: np.ndarray, points: np.ndarray, span_s: np.ndarray, earliest_s: float) -> Action:
    index = 1 + int(chances[1:CONTINUED_CLASS].argmax())
    kind: Any = CLASSES[index]
    times_s = (span_s + values.timing.numpy()).clip(span_s[0] - LONGEST_REACTION_S, span_s[1] + [0, LONGEST_PAUSE_S])
    time_s, end_s = np.maximum.accumulate([earliest_s, *times_s])[1:].round(3).tolist()
    action = Action(kind, time_s, end_s, confidence=round(float(chances[index]), 3))
    if kind == "type":
        return replace(action, masked=True)
    modifiers = tuple(name for name, logit in zip(MODIFIERS, values.modifiers, strict=True) if logit > 0)
    if kind == "key":
        key = KEYS[int(values.keys.argmax())]
        # A character alone would be typing, so it is a shortcut.
        return replace(action, key=key, modifiers=modifiers or ("ctrl",) * (len(key) == 1))
    (x, y), (x_end, y_end) = np.rint(points).astype(int).tolist()
    action = replace(action, x=x, y=y, modifiers=modifiers)
    if kind == "scroll":
        dx, dy = values.scroll.clamp(-6, 6).sinh().tolist()
        return replace(action, dx=round(dx), dy=round(dy) or (0 if round(dx) else 1 if dy > 0 else -1))
    return replace(action, x_end=x_end, y_end=y_end) if kind == "drag" else action


def _continued(action: Action, steps: Steps, step: int) -> Action:
    start_s, end_s = steps.span_s[step].round(3).tolist()
    if action.type not in ("type", "drag", "scroll") or start_s - action.end_s > LONGEST_PAUSE_S:
        return action
    x, y = steps.marks[step, MARKS.index("release"), :2].tolist()
    if action.type == "drag" and not np.isnan(x):
        action = replace(action, x_end=round(x), y_end=round(y))
    return replace(action, end_s=max(action.end_s, end_s))
