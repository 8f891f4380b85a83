"""Predicted actions against logged ones."""

import math
from collections import Counter
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

import numpy as np
from msgspec.structs import replace
from scipy.optimize import linear_sum_assignment

from pegasus.actions.known import logged_entries
from pegasus.actions.log import CLICKS, Action
from pegasus.recording import Recording

MATCH_S = 0.5
NEAR_SHARE = 0.02  # of the diagonal
CONFIDENCES = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


@dataclass(frozen=True)
class Pair:
    """A logged action, a predicted one, or both. They are paired by time alone, one to one."""

    logged: Action | None
    predicted: Action | None
    diagonal_px: float

    @property
    def visible(self) -> bool:
        return bool(self.logged and self.logged.visible)

    @property
    def right(self) -> bool:
        return bool(self.logged and self.predicted and self.logged.type == self.predicted.type)

    def near(self, x: str = "x", y: str = "y") -> bool:
        places = [(getattr(action, x, None), getattr(action, y, None)) for action in (self.logged, self.predicted)]
        return None not in places[0] + places[1] and math.dist(*places) <= NEAR_SHARE * self.diagonal_px  # type: ignore[arg-type]


def logged_actions(recording: Recording) -> list[Action]:
    """In pixels. Where a log does not say which were visible, they are those that have an event."""
    return [
        replace(
            action,
            visible=not action.outside and (entry.event is not None if action.visible is None else action.visible),
        )
        for entry in logged_entries(recording)
        for action in entry.actions
    ]


def pair_actions(logged: list[Action], predicted: list[Action], size: tuple[int, int]) -> list[Pair]:
    """A prediction may start up to `MATCH_S` before its action, or after its end."""
    starts_s, ends_s = np.array([(action.time_s, action.end_s) for action in logged]).reshape(-1, 2).T[..., None]
    times_s = np.array([action.time_s for action in predicted])
    allowed = (times_s >= starts_s - MATCH_S) & (times_s <= ends_s + MATCH_S)
    worth = allowed / (1 + np.abs(times_s - starts_s))
    partners = {row: column for row, column in zip(*linear_sum_assignment(-worth), strict=True) if allowed[row, column]}
    diagonal_px, taken = math.hypot(*size), set(partners.values())
    return [
        *(
            Pair(action, predicted[partners[row]] if row in partners else None, diagonal_px)
            for row, action in enumerate(logged)
        ),
        *(Pair(None, action, diagonal_px) for column, action in enumerate(predicted) if column not in taken),
    ]


def score_pairs(pairs: list[Pair]) -> dict[str, Any]:
    """A missed action counts as wrong in every share."""
    visible = [(pair, pair.logged) for pair in pairs if pair.visible and pair.logged]
    right, made = sum(pair.right for pair in pairs), sum(pair.predicted is not None for pair in pairs)
    logged, kinds = sum(pair.logged is not None for pair in pairs), Counter(action.type for _, action in visible)
    guessed = [(pair.predicted if pair.right else None, action) for pair, action in visible]
    return {
        "logged_actions": logged,
        "visible_actions": len(visible),
        "type_accuracy": share([pair.right for pair, _ in visible]),
        "commonest_type_share": share([action.type == max(kinds, key=kinds.__getitem__) for _, action in visible]),
        "type_accuracy_of_found": share([pair.right for pair, _ in visible if pair.predicted]),
        "recall": {
            kind: share([pair.right for pair, action in visible if action.type == kind]) for kind in sorted(kinds)
        },
        "clicks_within_2_percent": share([pair.near() for pair, action in visible if action.type in CLICKS]),
        "drag_ends_within_2_percent": share(
            [pair.near("x_end", "y_end") for pair, action in visible if action.type == "drag"]
        ),
        "scroll_direction": share([bool(ours and ours.dy * action.dy > 0) for ours, action in guessed if action.dy]),
        "key_accuracy": share(
            [
                bool(ours and (ours.key, ours.modifiers) == (action.key, action.modifiers))
                for ours, action in guessed
                if action.key
            ]
        ),
        "typed_characters": _characters_right(
            [((ours and ours.text) or "", action.text) for ours, action in guessed if action.text]
        ),
        "precision": right / made if made else None,
        "f1": 2 * right / (made + logged) if made + logged else None,
    }


def precision_by_confidence(pairs: list[Pair]) -> dict[str, dict[str, float | None]]:
    made = [(pair.predicted.confidence or 0, pair.right) for pair in pairs if pair.predicted]
    return {
        f"{least:g}": {
            "kept": share([confidence >= least for confidence, _ in made]),
            "precision": share([right for confidence, right in made if confidence >= least]),
        }
        for least in CONFIDENCES
    }


def share(flags: list[bool]) -> float | None:
    return sum(flags) / len(flags) if flags else None


def _characters_right(texts: list[tuple[str, str]]) -> float | None:
    """Each character that is wrong, missing or extra costs one. A space at either end cannot be seen."""
    right = total = 0
    for read, typed in ((read, typed.strip()) for read, typed in texts):
        edits = SequenceMatcher(None, typed, read, autojunk=False).get_opcodes()
        wrong = sum(max(stop - start, end - first) for kind, start, stop, first, end in edits if kind != "equal")
        right, total = right + max(len(typed) - wrong, 0), total + len(typed)
    return right / total if total else None
