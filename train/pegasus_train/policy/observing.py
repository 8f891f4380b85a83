"""What a policy knows of the screen. Training and acting both get it from here, a frame at a time."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from pegasus import DetectorSettings, Encoder, Model, Settings
from pegasus.actions.idm.clues import clue_arrays
from pegasus.actions.idm.inputs import Steps
from pegasus.actions.idm.network import MAX_WINDOW_STEPS
from pegasus.live.watching import LOOKAHEAD_S
from pegasus.tokens.steps import EncodedStep
from pegasus.video.picture import Picture
from pegasus_train.idm.frames import DENSE_FPS, EveryFrame

Encoding = Literal["events", "uniform", "dense"]
ENCODINGS: tuple[Encoding, ...] = get_args(Encoding)
FRAME_RATES = {"uniform": 1, "dense": DENSE_FPS}
HISTORY_STEPS = MAX_WINDOW_STEPS - 1  # the goal takes the window's first place
SETTINGS = Settings(detector=DetectorSettings(lookahead_s=LOOKAHEAD_S))


@dataclass(frozen=True)
class Observation:
    cells: np.ndarray  # (cells, 256) float16: the latest grid
    history: Steps

    @property
    def token_count(self) -> int:
        return len(self.cells) + len(self.history.changes)


class Observer:
    def __init__(self, encoding: Encoding, model: Model) -> None:
        self._dense = encoding != "events"
        detector = EveryFrame(FRAME_RATES[encoding]) if self._dense else None
        self._encoder = Encoder(SETTINGS, model=model, detector=detector)
        self.steps: list[EncodedStep] = []

    def push(self, picture: Picture, time_s: float) -> None:
        self.steps += self._encoder.push(picture, time_s)

    def observation(self) -> Observation:
        """Made from finished steps alone."""
        sequence = self._encoder.sequence(self.steps[-HISTORY_STEPS - 1 :], "full" if self._dense else "compact")
        events = [step.event for step in self.steps[-HISTORY_STEPS - 1 :][1:] if step.event]
        marks: list[dict[str, ArrayLike]] = [
            {f"box{index}": box for index, box in enumerate(event.boxes)} | {"pointer": event.pointer or np.nan}
            for event in events
        ]
        cues = [{"duration_s": event.end_s - event.start_s} for event in events]
        span_s = np.array([(event.start_s, event.end_s) for event in events]).reshape(-1, 2)
        assert self.steps[-1].tokens
        return Observation(self.steps[-1].tokens.cells, Steps.of_sequence(sequence, span_s, *clue_arrays(marks, cues)))
