"""One attempt at a task, at the same pace for the demonstrator and for a policy."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from pegasus.actions.log import Action
from pegasus_train.policy.tasks import Task
from pegasus_train.recorder.gestures import Gesture
from pegasus_train.recorder.screen import Pixels
from pegasus_train.recorder.take import Take
from pegasus_train.recorder.web import WebScreen

if TYPE_CHECKING:
    from playwright.sync_api import Page

THINK_S = 2.2  # from an action's end to the next decision: long enough for its event to close
REACH_S = 1.0  # from a decision to its action
MARGIN_S = 0.1  # of that, before the pointer may set off


def play(
    page: Page, task: Task, show: Callable[[Pixels], None], choose: Callable[[WebScreen], Gesture], most_steps: int
) -> tuple[Take, bool]:
    """`show` gets every frame. The episode ends as soon as the task's check passes."""
    with closing(WebScreen(page, task.recipe, {"name": task.name, "text": task.text})) as screen:
        take, decision_s = Take(screen, task.recipe, show), 0.0
        for _ in range(most_steps):
            take.wait_until(decision_s + MARGIN_S / 2)
            gesture = choose(screen)
            take.wait_until(decision_s + 2 * MARGIN_S)
            decision_s = take.act(gesture, decision_s + REACH_S + MARGIN_S) + THINK_S
            if screen.is_done():
                return take, True
    return take, False


def decision_times_s(actions: list[Action]) -> Iterator[float]:
    """When each action was chosen. It follows from the action before, unless a predicted label is out of place."""
    earliest_s = 0.0
    for action in actions:
        yield max(min(earliest_s, action.time_s - REACH_S + MARGIN_S), 0.0)
        earliest_s = action.end_s + THINK_S
