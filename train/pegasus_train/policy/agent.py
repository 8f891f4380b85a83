"""The agent's loop: frames go to the streaming encoder, and each decision reads what it has finished."""

import time

from pegasus import Model
from pegasus_train.policy.network import Policy
from pegasus_train.policy.observing import Encoding, Observer
from pegasus_train.policy.tasks import FPS, Task
from pegasus_train.recorder.gestures import Gesture
from pegasus_train.recorder.replay import gesture_of
from pegasus_train.recorder.screen import Pixels
from pegasus_train.recorder.video import picture_of


class Agent:
    """For one episode. It keeps the tokens and the time that each decision took."""

    def __init__(self, policy: Policy, encoding: Encoding, model: Model, task: Task) -> None:
        self._policy, self._task, self._observer = policy, task, Observer(encoding, model)
        self._unseen: list[Pixels] = []
        self._frame_count = 0
        self.costs: list[tuple[int, float, float]] = []  # tokens, then seconds of encoding and of the policy

    def show(self, frame: Pixels) -> None:
        """The browser's clock waits for the agent, so frames may wait for a decision that needs them."""
        self._unseen.append(frame)

    def choose(self, _screen: object) -> Gesture:
        pictures = [picture_of(frame) for frame in self._unseen]
        started_s, self._unseen = time.perf_counter(), []
        for picture in pictures:
            self._observer.push(picture, self._frame_count / FPS)
            self._frame_count += 1
        seen, encoded_s = self._observer.observation(), time.perf_counter()
        action = self._policy.act(self._task.goal, seen)
        self.costs.append((seen.token_count, encoded_s - started_s, time.perf_counter() - encoded_s))
        return gesture_of(action, self._task.recipe)
