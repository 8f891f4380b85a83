"""Choose the events that a question is shown, within a budget. The memory and `frames_for` both choose this way."""

import re
from dataclasses import dataclass

import numpy as np

from pegasus.vlm.routing import EVENT_SHARES, Profile, State

BY_COVERAGE = ("heavy_key_event", "all_key_event")
CLOCK = re.compile(r"(?<![\d:])(?:(\d{1,3}):)?(\d{1,4}):([0-5]\d(?:\.\d+)?)(?![\d:])")
AMOUNT = re.compile(r"\b(?:at|around|near|about) (\d{1,6}(?:\.\d+)?) ?(s|sec|seconds?|min|minutes?)\b", re.IGNORECASE)
NEAR_EVENTS = 3  # on either side of a time or a text that the question names


@dataclass(frozen=True)
class Candidates:
    """Events in time order."""

    times_s: np.ndarray
    costs: np.ndarray  # tokens
    relevance: np.ndarray
    named: tuple[int, ...] = ()  # those whose text the question quotes


def choose(candidates: Candidates, question: str, state: State, profile: Profile, budget: int) -> list[int]:
    """Indices, in time order. What they leave of the budget is for the latest frames."""
    costs, chosen = candidates.costs, list[int]()

    def take(indices: list[int], limit: float) -> None:
        left = limit - costs[chosen].sum()
        for index in indices:
            if costs[index] <= left and index not in chosen:
                chosen.append(index)
                left -= costs[index]

    # The router cannot know where a time or a quotation lies, so these come first, whatever its state.
    anchors = [*candidates.named, *np.searchsorted(candidates.times_s, times_named_s(question)).tolist()]
    steps = sorted(range(-NEAR_EVENTS, NEAR_EVENTS + 1), key=lambda step: (abs(step), -step))
    take([anchor + step for step in steps for anchor in anchors if 0 <= anchor + step < len(costs)], budget)
    limit = EVENT_SHARES[profile][state] * budget
    if state in BY_COVERAGE:
        take(_evenly(costs, limit - costs[chosen].sum()), limit)
    else:
        take(np.argsort(-candidates.relevance, kind="stable").tolist(), limit)
    return sorted(chosen)


def times_named_s(question: str) -> list[float]:
    clocks = [
        3600 * int(hours or 0) + 60 * int(minutes) + float(rest) for hours, minutes, rest in CLOCK.findall(question)
    ]
    return clocks + [float(amount) * (60 if unit.lower()[0] == "m" else 1) for amount, unit in AMOUNT.findall(question)]


def _evenly(costs: np.ndarray, limit: float) -> list[int]:
    """As many evenly spaced ranks as fit, with both ends."""
    for count in range(min(len(costs), int(limit // costs.min(initial=max(limit, 1)))), 0, -1):
        ranks = np.linspace(0, len(costs) - 1, count).round().astype(int)
        if costs[ranks].sum() <= limit:
            return ranks.tolist()
    return []
