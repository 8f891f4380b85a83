"""Have a VLM describe events: at boundaries only, with what it said of like events as context."""

import math
import queue
from dataclasses import dataclass
from functools import partial

import numpy as np

from pegasus.boundaries.natural.sampling import Embed
from pegasus.boundaries.protocol import Event
from pegasus.errors import EndpointError
from pegasus.live.background import Background
from pegasus.tokens.overviews import OVERVIEW_PX
from pegasus.video.picture import Frame
from pegasus.vlm.bank import EventMemory
from pegasus.vlm.interface import Vlm, fitted

MIN_GAP_S, MAX_GAP_S = 6.0, 60.0
RECALLED = 3
MAX_WORDS_TOKENS = 48
PICTURE_PX = 768
REQUEST = "Describe in one short sentence what is happening in this picture."


@dataclass(frozen=True)
class Narration:
    start_s: float
    end_s: float
    text: str
    events: int  # that it covers; none for a keep-alive
    error: str | None = None  # why there is no text


class Narrator:
    """Events that come within `min_gap_s` of the last call, or while the model is busy, wait and are told together."""

    def __init__(self, vlm: Vlm, embed: Embed, min_gap_s: float = MIN_GAP_S, max_gap_s: float = MAX_GAP_S) -> None:
        self._vlm, self._embed, self._min_gap_s, self._max_gap_s = vlm, embed, min_gap_s, max_gap_s
        self._background = Background("pegasus-narrator", backlog=2)
        self._told: queue.SimpleQueue[Narration] = queue.SimpleQueue()
        self._called_s = -math.inf
        self._first_s, self._events = 0.0, 0
        self._latest: Event | None = None
        self.memory: EventMemory[str] = EventMemory()
        self.calls = 0

    def push(self, frame: Frame, events: list[Event]) -> list[Narration]:
        """Never waits for the model. It returns the narrations that have been finished meanwhile."""
        for event in events:
            self._first_s, self._latest = self._first_s if self._events else event.start_s, event
            self._events += 1
        since_s = frame.time_s - self._called_s
        due = since_s >= self._min_gap_s if self._events else min(since_s, frame.time_s) >= self._max_gap_s
        if due and not self._background.busy:
            self._call(frame)
        return [self._told.get() for _ in range(self._told.qsize())]

    def finish(self, frame: Frame) -> list[Narration]:
        if self._events:
            self._call(frame)
        self._background.finish()
        return [self._told.get() for _ in range(self._told.qsize())]

    def _call(self, now: Frame) -> None:
        event = self._latest if self._events else None
        frame = (event and event.after) or now
        draft = Narration(
            self._first_s if event else now.time_s, event.end_s if event else now.time_s, "", self._events
        )
        self._background.add(partial(self._narrate, draft, frame, event.embedding if event else None))
        self._called_s, self._events, self.calls = now.time_s, 0, self.calls + 1

    def _narrate(self, draft: Narration, frame: Frame, embedding: np.ndarray | None) -> None:
        if embedding is None:
            embedding = self._embed(frame.picture.rgb((OVERVIEW_PX, OVERVIEW_PX)))
        context = "".join(f"Earlier: {slot.payload}\n" for slot in self.memory.retrieve(embedding, RECALLED))
        try:
            text = " ".join(
                self._vlm.generate([fitted(frame.picture, PICTURE_PX), context + REQUEST], MAX_WORDS_TOKENS).split()
            )
        except EndpointError as error:  # a stream outlasts an outage
            self._told.put(Narration(draft.start_s, draft.end_s, "", draft.events, str(error)))
            return
        self.memory.remember(embedding, draft.start_s, draft.end_s, text)
        self._told.put(Narration(draft.start_s, draft.end_s, text, draft.events))
