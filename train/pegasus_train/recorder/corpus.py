"""Recordings on disk: a video, an action log and a description for each."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pegasus_train.recorder.desktop import open_desktop
from pegasus_train.recorder.labels import Row
from pegasus_train.recorder.recipe import Kind, Pace, Recipe, Split, draw_recipe
from pegasus_train.recorder.take import Take
from pegasus_train.recorder.video import open_video
from pegasus_train.recorder.web import open_web_app

# Readers find recordings by their logs, so the log is moved into place last.
SUFFIXES = (".mp4", ".meta.json", ".actions.jsonl")


def make_recordings(
    folder: Path,
    *,
    kind: Kind,
    split: Split,
    pace: Pace,
    count: int,
    seconds: float,
    seed: int = 0,
    fps: int | None = None,
) -> Iterator[Path]:
    """Record `count` consecutive seeds, yielding each video's path when it is complete."""
    for index in range(count):
        recipe = draw_recipe(kind, split, pace, seconds, seed + index)
        yield make_recording(folder, replace(recipe, fps=fps or recipe.fps))


def make_recording(folder: Path, recipe: Recipe) -> Path:
    """Write one recording, unless the folder already has all of it, and return the video's path."""
    with drafts_of(folder, recipe.name) as drafts:
        if drafts:
            _record(recipe, *drafts)
    return folder / f"{recipe.name}{SUFFIXES[0]}"


@contextmanager
def drafts_of(folder: Path, name: str) -> Iterator[list[Path]]:
    """Where to write a recording's video, description and log; nowhere, if the folder has all three."""
    targets = [folder / f"{name}{suffix}" for suffix in SUFFIXES]
    if all(target.exists() for target in targets):
        yield []
        return
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".unfinished-") as scratch:
        drafts = [Path(scratch, name) for name in ("video", "meta", "log")]
        yield drafts
        targets[-1].unlink(missing_ok=True)
        for draft, target in zip(drafts, targets, strict=True):
            draft.replace(target)


def _record(recipe: Recipe, video_path: Path, meta_path: Path, log_path: Path) -> None:
    open_screen = open_web_app if recipe.kind == "web" else open_desktop
    with open_screen(recipe) as screen, open_video(video_path, recipe) as write_frame:
        take = Take(screen, recipe, write_frame)
        rows = take.run()
    write_notes(take, rows, meta_path, log_path)


def write_notes(take: Take, rows: list[Row], meta_path: Path, log_path: Path, **more: str) -> None:
    """A finished take's description and action log."""
    distractors = dict.fromkeys((slot.what, slot.box) for slot in take.slots)
    meta = (
        asdict(take.recipe)
        | more
        | {
            "duration_s": round(take.time_s, 3),
            "apps": list(take.screen.programs),
            "distractors": [{"what": what, "box": box} for what, box in distractors],
        }
    )
    meta_path.write_text(json.dumps(meta, indent=1) + "\n", "utf-8")
    log_path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
