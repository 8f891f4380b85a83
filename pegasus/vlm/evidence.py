"""The frames and crops of a store that bear on a question, for any VLM that takes images."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pegasus.actions.known import known_actions
from pegasus.errors import UsageError
from pegasus.geometry import Box
from pegasus.pictures import Pictures
from pegasus.recording import Recording
from pegasus.store.tables import named
from pegasus.tokens.model import Model, default_model
from pegasus.tokens.steps import NONE
from pegasus.vlm.routing import Profile, State, router_of
from pegasus.vlm.selection import Candidates, choose
from pegasus.vlm.views import View, views_of

TOKEN_PX = 28  # the side of a token's patch in Qwen-VL and its like; SmolVLM's is 64
FRAME_PX, CROP_PX = 640, 448  # the longest side shown
QUOTED_SHARE = 0.7  # of a text's runs of three characters, since it was read from the screen with mistakes
MAX_QUOTED = 24


@dataclass(frozen=True)
class Evidence:
    time_s: float
    box: Box  # the part of the frame that it shows
    tokens: int
    image: np.ndarray = field(repr=False)  # (height, width, 3) uint8 RGB


class Chooser:
    """Chooses among one recording's events, reading no picture."""

    def __init__(self, recording: Recording, model: Model | None = None, token_px: int = TOKEN_PX) -> None:
        self._recording, self._model, self._token_px = recording, model or default_model(), token_px
        self._frame = frame = recording.store.grid.frame
        self._views = views_of(recording.events, frame)
        self._costs = np.array([self.cost(view.box) for view in self._views])
        self._typed = [
            (entry.event + 1, _trigrams(action.text))
            for entry in known_actions(recording)
            for action in entry.actions
            if entry.event is not None and action.text and len(action.text) >= 3
        ]
        self._overviews = _overviews(recording, self._model)

    def size(self, box: Box) -> tuple[int, int]:
        scale = min((FRAME_PX if box == self._frame else CROP_PX) / box.side, 1)
        return max(round(box.width * scale), 1), max(round(box.height * scale), 1)

    def cost(self, box: Box) -> int:
        return math.prod(math.ceil(side / self._token_px) for side in self.size(box))

    def views(self, question: str, max_tokens: int, state: State | None = None) -> list[View]:
        """In time order. The latest events fill what the chosen ones leave, the very last as a whole frame."""
        if max_tokens < self.cost(self._frame):
            raise UsageError(f"max_tokens must be at least {self.cost(self._frame)}, one frame, not {max_tokens}")
        relevance = np.zeros(len(self._views))
        if self._overviews is not None:
            relevance = self._overviews @ self._model.text_tower.embed([question])[0]
        candidates = Candidates(
            np.array([view.time_s for view in self._views]), self._costs, relevance, self._quoted(question)
        )
        profile: Profile = "streaming" if self._recording.record.state == "writing" else "long"
        chosen = choose(candidates, question, state or router_of(self._model)(question), profile, max_tokens)
        views, left = {self._views[index] for index in chosen}, max_tokens - self._costs[chosen].sum()
        for view in [View(self._views[-1].time_s, self._frame), *reversed(self._views[:-1])]:
            if view not in views and self.cost(view.box) <= left:
                views.add(view)
                left -= self.cost(view.box)
        return sorted(views)

    def _quoted(self, question: str) -> tuple[int, ...]:
        """The events whose typed text the question has, the longest and closest matches first."""
        asked = _trigrams(question)
        found = [(len(typed & asked), len(typed), index) for index, typed in self._typed]
        ranked = sorted(
            (-(shared**3) / count**2, index) for shared, count, index in found if shared > QUOTED_SHARE * count
        )
        return tuple(index for _, index in ranked[:MAX_QUOTED])

    def evidence(self, views: list[View], video: Path | None = None) -> list[Evidence]:
        return [
            Evidence(time_s, view.box, self.cost(view.box), picture.crop(view.box).rgb(self.size(view.box)))
            for time_s, picture in Pictures(self._recording, video).at(view.time_s for view in views)
            for view in views
            if view.time_s == time_s
        ]


def _overviews(recording: Recording, model: Model) -> np.ndarray | None:
    """For the first frame and each event. Without them, events are chosen by time and text alone."""
    record, steps = recording.record, named(recording.store.read("steps"))
    if "embeddings" not in record.arrays or not record.backbone.fingerprint.startswith(model.files.digest):
        return None
    numbers, inverse = np.unique(
        steps["overview"][np.r_[0, np.flatnonzero(steps["event"] != NONE)]], return_inverse=True
    )
    return recording.store.take("embeddings", numbers.astype(int)).astype(np.float32)[inverse]


def _trigrams(text: str) -> set[str]:
    spaced = " ".join(["", *re.findall(r"\w+", text.casefold()), ""])
    return {spaced[start : start + 3] for start in range(len(spaced) - 2)}
