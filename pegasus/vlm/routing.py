"""KeyRec's router: from the question's text alone, how much of the budget goes to past events."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Literal, get_args

import numpy as np

from pegasus.tokens.model import Model
from pegasus.vlm.interface import Vlm

State = Literal["all_recent", "heavy_recent", "balanced", "heavy_key_event", "all_key_event"]
STATES: tuple[State, ...] = get_args(State)
Profile = Literal["streaming", "long"]
# The paper counts events in a budget of 14 or 28. As shares, its tables suit any budget.
EVENT_SHARES: dict[Profile, dict[State, float]] = {
    "streaming": dict(zip(STATES, np.array([0, 2, 4, 12, 14]) / 14, strict=True)),
    "long": dict(zip(STATES, np.array([0, 8, 14, 24, 28]) / 28, strict=True)),
}
MEANINGS: dict[State, str] = {
    "all_recent": "it is only about what is on screen now",
    "heavy_recent": "it is about what has just happened",
    "balanced": "it is about one thing, at an unknown time",
    "heavy_key_event": "it is about order, counts or changes over time",
    "all_key_event": "it is about the video as a whole",
}
EXAMPLES: dict[State, tuple[str, ...]] = {
    "all_recent": (
        "What is on the screen right now?",
        "Which window is currently open?",
        "What is the person doing at this moment?",
        "Is the box ticked now?",
        "What does the current page show?",
    ),
    "heavy_recent": (
        "What just happened?",
        "What did the user do a moment ago?",
        "What was the last thing typed?",
        "Which button was clicked most recently?",
        "Who has just come in?",
    ),
    "balanced": (
        "What did the error message say?",
        "Which file did the user open?",
        "Where was the cup put?",
        "What was typed into the search box?",
        "Did the user open the settings dialog?",
    ),
    "heavy_key_event": (
        "What happened before the file was saved?",
        "How many times was the menu opened?",
        "In what order were the steps done?",
        "What did the user do first?",
        "What did the person do after sitting down?",
    ),
    "all_key_event": (
        "Summarise the whole video.",
        "What is this recording about overall?",
        "List everything that happened from start to finish.",
        "What was the main goal of the entire session?",
        "Give an overview of all the activities.",
    ),
}
REASON_TOKENS = 64


class EmbeddingRouter:
    """Takes the state whose examples the question is most like."""

    def __init__(self, embed: Callable[[Sequence[str]], np.ndarray]) -> None:
        self._embed = embed
        self._examples = embed([text for state in STATES for text in EXAMPLES[state]])

    def __call__(self, question: str) -> State:
        cosines = (self._examples @ self._embed([question.strip().partition("\n")[0]])[0]).reshape(len(STATES), -1)
        return STATES[int(np.sort(cosines)[:, -2:].sum(axis=1).argmax())]


@lru_cache(1)
def router_of(model: Model) -> EmbeddingRouter:
    return EmbeddingRouter(model.text_tower.embed)


def route_by_model(vlm: Vlm, question: str) -> State:
    """As the paper does it. A reply that names no state counts as `balanced`."""
    choices = "".join(f"{state}: {meaning}\n" for state, meaning in MEANINGS.items())
    prompt = (
        "A video's memory has its latest frames, and a bank of earlier key events. Choose the state that suits the "
        f'question.\n{choices}Question: {question}\nReply as JSON: {{"state": "...", "reason": "..."}}'
    )
    named = re.search(r'"state"\s*:\s*"(\w+)"', vlm.generate([prompt], REASON_TOKENS))
    return next((state for state in STATES if named and named[1] == state), "balanced")
