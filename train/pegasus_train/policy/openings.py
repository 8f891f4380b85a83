"""The first step of each task alone. It needs no video, so it shows a new layout for a fifteenth of the cost."""

from contextlib import closing
from itertools import groupby
from pathlib import Path

from pegasus.actions.log import Action
from pegasus_train.policy.examples import Example, examples_file, save_examples
from pegasus_train.policy.observing import Observer
from pegasus_train.policy.tasks import FIRST_OPENING_SEED, tasks_of
from pegasus_train.policy.workers import sharing_model
from pegasus_train.recorder.screen import Pixels
from pegasus_train.recorder.take import Take
from pegasus_train.recorder.video import picture_of
from pegasus_train.recorder.web import WebScreen, open_page

BLOCK_LAYOUTS = 20


def prepare_openings(folder: Path, block: int) -> None:
    """With no history yet, every encoding has the same observation."""
    first, model, examples = FIRST_OPENING_SEED + block * BLOCK_LAYOUTS, sharing_model(), []
    tasks = [task for seed in range(first, first + BLOCK_LAYOUTS) for task in tasks_of(seed)]
    with open_page(tasks[0].recipe) as page:
        for recipe, group in groupby(tasks, lambda task: task.recipe):
            own, frames, observer = list(group), list[Pixels](), Observer("events", model)
            with closing(WebScreen(page, recipe, {"name": own[0].name, "text": own[0].text})) as screen:
                Take(screen, recipe, frames.append).wait_until(1 / recipe.fps)
                gestures = [screen.first_gesture(task.name) for task in own]
            observer.push(picture_of(frames[0]), 0.0)
            seen = observer.observation()
            for task, each in zip(own, gestures, strict=True):
                assert each.type != "move"
                action = Action(each.type, 0, 0, each.x, each.y, each.x_end, each.y_end, dy=each.dy or 0)
                examples.append(Example(task.goal, seen, action))
    save_examples(examples_file(folder, "openings", block), examples)
