"""Twenty browser tasks. The recording maker's webapp/tasks.js has each one's demonstrator and check."""

from dataclasses import dataclass, replace
from random import Random

from pegasus_train.recorder.programs import load_words
from pegasus_train.recorder.recipe import Recipe, draw_recipe

# By application: each task's goal, and the demonstrator's number of steps.
TASKS = {
    "table-7": {
        "search": ('Search the table for "{text}"', 3),
        "toggle": ("Flip the table's switch", 1),
        "filter": ("Choose the first option of the table's dropdown", 2),
        "save": ("Open the table's dialog and save", 2),
        "row": ("Select the third row", 1),
    },
    "mail-4": {
        "reply": ('Send the reply "{text}"', 3),
        "message": ("Open the second message", 1),
        "scroll": ("Scroll the inbox down", 1),
        "context": ("Choose the second item of the first message's context menu", 2),
        "cancel": ("Open the main bar's dialog and cancel", 2),
    },
    "editor-3": {
        "bold": ("Flip bold", 1),
        "increase": ("Increase the number by two", 2),
        "tab": ("Go to the second tab", 1),
        "close": ("Open the editor's dialog and close it with the keyboard", 2),
        "dismiss": ("Open the editor's dropdown and dismiss it", 2),
    },
    "kanban-3": {
        "add": ('Add a card called "{text}"', 3),
        "move": ("Move the top left card to the rightmost lane", 1),
        "tick": ("Flip the checkbox", 1),
        "page": ("Go to the last page", 1),
        "sort": ("Choose the third option of the board's dropdown", 2),
    },
}
FIRST_OPENING_SEED, FIRST_TEST_SEED = 100_000, 1_000_000  # whole demonstrations count from zero
WIDTH, HEIGHT, FPS = 640, 360, 10


@dataclass(frozen=True)
class Task:
    name: str
    seed: int
    application: str
    goal: str
    text: str
    steps: int

    @property
    def recipe(self) -> Recipe:
        """Lossless, so that a demonstration's frames are those that a live episode would have."""
        drawn = draw_recipe("web", "train", "slow", 1, self.seed)
        screen = replace(drawn, application=self.application, width=WIDTH, height=HEIGHT, scale=1.0, fps=FPS)
        return replace(screen, crf=0, b_frames=0, keyframe_interval_s=60, pointer_drawn=True, pointer_size_px=19)


def demonstration_seeds(layouts: int) -> range:
    """The odd ones are left free, for tuning."""
    return range(0, 2 * layouts, 2)


def tasks_of(seed: int) -> list[Task]:
    text = Random(seed).choice(load_words())
    return [
        Task(name, seed, application, goal.format(text=text), text, steps)
        for application, tasks in TASKS.items()
        for name, (goal, steps) in tasks.items()
    ]
