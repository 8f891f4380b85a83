"""Record the demonstrator as ordinary videos with logs."""

from pathlib import Path

from pegasus_train.policy.episodes import play
from pegasus_train.policy.tasks import Task, tasks_of
from pegasus_train.recorder.corpus import SUFFIXES, drafts_of, write_notes
from pegasus_train.recorder.video import open_video
from pegasus_train.recorder.web import WebScreen, open_page


def video_of(folder: Path, task: Task) -> Path:
    return folder / f"{task.name}-{task.seed}{SUFFIXES[0]}"


def record_seed(folder: Path, seed: int) -> None:
    """A demonstration of each task, unless the folder has it."""
    tasks = [task for task in tasks_of(seed) if not video_of(folder, task).with_suffix(SUFFIXES[-1]).exists()]
    if not tasks:
        return
    with open_page(tasks[0].recipe) as page:
        for task in tasks:
            with drafts_of(folder, video_of(folder, task).stem) as (video, meta, log):
                with open_video(video, task.recipe) as write_frame:
                    take, done = play(page, task, write_frame, WebScreen.next_gesture, task.steps)
                    take.rest()
                if not done:
                    raise RuntimeError(f"the demonstrator failed at {task.name}, seed {seed}")
                write_notes(take, take.rows(), meta, log, task=task.goal)
