"""The recording maker: its labels, its pacing and the files it writes."""

import json
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from importlib.util import find_spec
from itertools import cycle, pairwise
from pathlib import Path
from random import Random

import av
import numpy as np
import pytest
from click.testing import CliRunner

from conftest import needs
from pegasus_cli.record import record
from pegasus_train.recorder import Recipe, corpus, draw_recipe, make_recording
from pegasus_train.recorder.desktop import open_desktop
from pegasus_train.recorder.distractors import PAINTERS, paint_slot
from pegasus_train.recorder.gestures import Gesture, Input, perform
from pegasus_train.recorder.labels import Labeller, Row, measure_change
from pegasus_train.recorder.pointer import draw_sprite, paint_pointer
from pegasus_train.recorder.programs import load_programs, parse_routine
from pegasus_train.recorder.screen import Pixels, Slot, View
from pegasus_train.recorder.take import Take


def blank() -> Pixels:
    return np.full((120, 160, 3), 200, np.uint8)


def small_recipe(pace: str = "fast", seconds: float = 20) -> Recipe:
    return replace(draw_recipe("web", "train", pace, seconds, 0), width=160, height=120, fps=30, pointer_drawn=True)


class Checkbox:
    """A screen with a checkbox that flips on release, a dead spot, a caret and a spinner."""

    programs = ("checkbox",)
    caret_width_px = 0
    quiet_s = 0.0

    def __init__(self) -> None:
        self.pixels, self.point = blank(), (0, 0)
        self.gestures = cycle([Gesture("click", "tick", 15, 15), Gesture("click", "miss", 100, 80)])

    def next_gesture(self) -> Gesture:
        return next(self.gestures)

    def step(self, inputs: Sequence[Input]) -> View:
        for event in inputs:
            if event.kind == "move":
                self.point = event.point
            elif event.kind == "release" and self.point == (15, 15):
                self.pixels = self.pixels.copy()
                self.pixels[10:20, 10:20] ^= 255
        spinner = Slot("spinner", (130, 4, 150, 24), (200, 200, 200), (0, 0, 0))
        return View(self.pixels, False, draw_sprite("arrow", 19, False), (60, 40, 61, 56), [spinner])


def read_log(video: Path) -> list[Row]:
    return [json.loads(line) for line in video.with_suffix(".actions.jsonl").read_text().splitlines()]


def test_labels_leave_out_pointer_caret_and_spinner() -> None:
    frames: list[Pixels] = []
    rows = Take(Checkbox(), small_recipe(seconds=6), frames.append).run()

    assert all((before != after).any() for before, after in pairwise(frames))
    assert {(row["note"], row["box"]) for row in rows if row["visible"]} == {("tick", (10, 10, 20, 20))}
    assert {row["type"] for row in rows if not row["visible"]} == {"move", "click"}
    for row in (row for row in rows if row["visible"]):
        index = round(row["t_first_change"] * 30)
        assert frames[index][10, 10, 0] != frames[index - 1][10, 10, 0]
        assert row["t"] <= row["t_first_change"] <= row["t_end"] + 1 / 30


@pytest.mark.parametrize(("pace", "low_s", "high_s"), [("fast", 0.4, 1.0), ("slow", 2.0, 4.0)])
def test_pace_sets_the_gap_between_actions(pace: str, low_s: float, high_s: float) -> None:
    rows = Take(Checkbox(), small_recipe(pace), lambda frame: None).run()
    gaps_s = [b["t"] - a["t_end"] for a, b in pairwise(row for row in rows if row["type"] != "move")]
    assert len(gaps_s) >= 4
    assert low_s - 0.02 <= min(gaps_s) and max(gaps_s) <= high_s + 0.05


def test_a_fade_of_tiny_steps_is_visible() -> None:
    labeller = Labeller(blank(), 0)
    labeller.begin(Gesture("key", key="F1"), 0.0, 0.0, (0, 0))
    for step in range(1, 31):
        labeller.observe(blank() - step, step / 30)
    (row,) = labeller.finish()
    assert (row["box"], row["t_last_change"], len(row["bursts"])) == ((0, 0, 160, 120), 1.0, 1)


@pytest.mark.parametrize(("width", "caret_width", "seen"), [(1, 2, False), (9, 10, False), (9, 2, True), (1, 0, True)])
def test_only_caret_shapes_are_set_aside(width: int, caret_width: int, seen: bool) -> None:
    after = blank()
    after[40:56, 60 : 60 + width] = 0
    assert measure_change(blank(), after, caret_width)[0] == ((60, 40, 60 + width, 56) if seen else None)


@pytest.mark.parametrize("what", PAINTERS)
def test_distractors_move_but_stay_under_dialogs(what: str) -> None:
    slot = Slot(what, (10, 10, 150, 40), (200, 200, 200), (0, 0, 0))
    early, late, covered = blank(), blank(), blank()
    paint_slot(early, slot, [], 1.0)
    paint_slot(late, slot, [], 2.2)
    paint_slot(covered, slot, [((0, 0, 160, 120), 1.0)], 1.0)
    assert (early != late).any()
    assert (covered == blank()).all()


@pytest.mark.parametrize("point", [(0, 0), (159, 119), (80, 60)])
def test_pointer_is_clipped_at_the_edges(point: tuple[int, int]) -> None:
    frame = blank()
    paint_pointer(frame, draw_sprite("beam", 32, True), point)
    assert frame[point[1], point[0], 0] < 100


@pytest.mark.parametrize("kind", ["web", "desktop"])
def test_splits_share_no_application(kind: str) -> None:
    train, test = (
        {draw_recipe(kind, split, "fast", 5, seed).application.split("-")[0] for seed in range(30)}
        for split in ("train", "test")
    )
    assert len(train) >= 7 and len(test) >= 3 and not train & test


@pytest.mark.parametrize(
    ("arguments", "message"), [(("tv", "train", "fast", 5), "'tv'"), (("web", "test", "fast", 0), "0")]
)
def test_bad_settings_are_named(arguments: tuple, message: str) -> None:
    with pytest.raises(ValueError, match=f"got {message}"):
        draw_recipe(*arguments, seed=0)


@pytest.mark.parametrize("name", load_programs())
def test_every_scripted_step_can_be_performed(name: str) -> None:
    program, rng = load_programs()[name], Random(0)
    gestures = parse_routine(";".join([program.setup, *program.routines]), rng)
    assert len(gestures) >= 10
    for gesture in gestures:
        assert perform(gesture, rng)
        assert gesture.start or gesture.type in ("key", "type")


def test_a_failed_recording_leaves_nothing(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    screen = Checkbox()
    screen.gestures = iter([Gesture("click", "tick", 15, 15), Gesture("drag")])
    monkeypatch.setattr(corpus, "open_web_app", lambda recipe: nullcontext(screen))
    with pytest.raises(ValueError, match="incomplete gesture"):
        make_recording(tmp_path, small_recipe())
    assert not list(tmp_path.iterdir())


def test_only_unfinished_recordings_are_made_again(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(corpus, "open_web_app", lambda recipe: nullcontext(Checkbox()))
    video = make_recording(tmp_path, small_recipe(seconds=3))
    video.write_bytes(b"kept")
    assert make_recording(tmp_path, small_recipe(seconds=3)).read_bytes() == b"kept"
    video.with_suffix(".actions.jsonl").unlink()
    assert make_recording(tmp_path, small_recipe(seconds=3)).read_bytes() != b"kept"


def test_command_names_a_missing_program(tmp_path: Path) -> None:
    result = CliRunner().invoke(record, [str(tmp_path), "--kind", "desktop"], env={"PATH": str(tmp_path)})
    assert result.exit_code == 1
    assert "Xvfb is not on PATH" in result.output


@needs("chromium")
@pytest.mark.skipif(find_spec("playwright") is None, reason="needs Playwright")
def test_web_recording_repeats_and_matches_its_description(tmp_path: Path) -> None:
    recipe = replace(draw_recipe("web", "train", "fast", 4, 1), width=960, height=540, scale=1.5, fps=10)
    first, second = (make_recording(tmp_path / name, recipe) for name in "ab")

    assert read_log(first) == read_log(second)
    assert any(row["visible"] and row["type"] != "move" for row in read_log(first))
    meta = json.loads(first.with_suffix(".meta.json").read_text())
    with av.open(str(first)) as container:
        sizes = [(frame.width, frame.height) for frame in container.decode(video=0)]
    assert sizes == [(960, 540)] * round(meta["duration_s"] * meta["fps"])


@needs("Xvfb", "xdotool", "openbox", "xterm", "nano")
def test_desktop_recording_sees_typing_but_not_the_block_caret() -> None:
    recipe = replace(draw_recipe("desktop", "train", "fast", 1, 0), application="nano", fps=15)
    with open_desktop(recipe) as screen:
        take = Take(screen, recipe, lambda frame: None)
        take.act(Gesture("type", text="a b"), 0.2)
        take.act(Gesture("key", key="Shift_L"), take.time_s + 1.0)
        take.act(Gesture("key", key="Shift_L"), take.time_s + 1.0)
        assert [row["visible"] for row in take.run()] == [True, False, False]
