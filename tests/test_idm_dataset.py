"""`pegasus dataset`: alignment, labels and splits."""

import json
import shutil

import numpy as np
import pytest
from torch.utils.data import DataLoader

import pegasus
from clips import files_under
from conftest import SAMPLES, needs
from pegasus.actions.serving import LABEL_TYPES
from pegasus.actions.splits import assign_splits, split_keys
from test_logs import write_lines
from videos import SHARED

NAME = "web-table-7-fast-106"
ROWS = [json.loads(line) for line in (SAMPLES / f"{NAME}.actions.jsonl").read_text().splitlines()]
ACTS = [row for row in ROWS if row["type"] != "move"]


@pytest.fixture
def folder(recording, tmp_path):
    """A video that is already encoded, with no log yet."""
    (tmp_path / "in").mkdir()
    shutil.copy(SAMPLES / f"{NAME}.mp4", tmp_path / "in/a.mp4")
    shutil.copytree(recording.path, tmp_path / "out/a.mp4.zarr")
    return tmp_path


def build(folder, **options):
    options = pegasus.LabelOptions(**{"text": "all"} | options)
    return pegasus.build_dataset(folder / "in", folder / "out", options=options, settings=pegasus.Settings(pixels=True))


def actions_of(folder):
    return [action for entry in pegasus.read_trajectory(folder / "out/a.mp4.zarr") for action in entry.actions]


def write_log(folder, offset_s=0.0, rate=1.0, rows=ROWS):
    write_lines(
        folder / "in/a.actions.jsonl",
        [row | {name: (row[name] - offset_s) / rate for name in ("t", "t_end")} for row in rows],
    )


@pytest.mark.parametrize(("offset_s", "rate"), [(0, 1), (-3, 1), (2.9, 1), (1.3, 1.1), (-2, 0.9)])
def test_a_shifted_or_stretched_log_lands_where_it_belongs(folder, offset_s, rate):
    write_log(folder, offset_s, rate)
    (row,) = build(folder).rows
    assert row["status"] == "labelled" and row["offset_s"] == pytest.approx(offset_s, abs=0.07)
    clicks_s = [action.time_s for action in actions_of(folder) if action.type == "click"]
    assert clicks_s == pytest.approx([act["t"] for act in ACTS if act["type"] == "click"], abs=0.07)


def test_no_before_state_shows_its_actions_result(folder, recording):
    write_log(folder, 0.3)
    build(folder)
    checked = 0
    for entry in pegasus.read_trajectory(folder / "out/a.mp4.zarr"):
        if entry.event is not None and entry.label == "action":
            act = min(ACTS, key=lambda act: abs(act["t"] - entry.actions[0].time_s))
            assert recording.events[entry.event].before_s < act["t_first_change"] - 1e-3
            checked += 1
    assert checked >= 0.9 * sum(act["visible"] for act in ACTS)


def test_a_retina_log_with_no_metadata_finds_its_start_and_scale(folder):
    clicks = [act for act in ACTS if act["type"] == "click"]
    lines = [
        {
            "time_stamp": 5000 + act[time],
            "action": "click",
            "x": act["x"] / 2,
            "y": act["y"] / 2,
            "pressed": time == "t",
        }
        for act in clicks
        for time in ("t", "t_end")
    ]
    write_lines(folder / "in/events.jsonl", lines)
    assert build(folder).rows[0]["status"] == "labelled"
    placed = np.array([(action.time_s, action.x, action.y) for action in actions_of(folder)])
    assert (np.abs(placed - [(act["t"], act["x"] / 1280, act["y"] / 720) for act in clicks]) < (0.07, 0.01, 0.01)).all()


def test_another_recordings_log_is_left_out_unless_its_offset_is_given(folder, cli):
    shutil.copy(SAMPLES / "web-dashboard-7-fast-110.actions.jsonl", folder / "in/a.actions.jsonl")
    arguments = "dataset", folder / "in", "-o", folder / "out", "--pixels", "--json", "--text", "none"
    result = cli(*arguments)
    assert result.exit_code == 1 and json.loads(result.stdout)["status"] == "left out"
    assert "too weakly" in (folder / "out/_pegasus/failures.jsonl").read_text()
    with pytest.raises(pegasus.StoreError, match="no stores"):
        pegasus.TokenDataset(folder / "out")
    result = cli(*arguments, "--offset-s", 0.5)
    assert result.exit_code == 0 and json.loads(result.stdout)["offset_s"] == 0.5


def test_nothing_is_silent(folder, recording):
    assert build(folder).rows[0]["events_unlabelled"] == len(recording.events)
    assert not pegasus.TokenDataset(folder / "out")[0]["label_mask"].any()
    kept = [act for index, act in enumerate(ACTS[:-3]) if index != 3]
    stray = {"t": ACTS[0]["t"] - 1.5, "t_end": ACTS[0]["t"] - 1.5, "type": "click", "x": -300, "y": 5}
    write_log(folder, rows=[stray, *kept])
    (row,) = build(folder).rows
    assert row["actions_outside"] == 1 and row["actions_without_event"] >= 1 and row["actions"] >= len(kept) + 1
    assert row["events_none"] >= 1 and row["events_unlabelled"] >= 1
    assert sum(row[f"events_{label}"] for label in ("with_actions", "continued", "none", "unlabelled", "late")) == len(
        recording.events
    )
    assert json.loads((folder / "out/_pegasus/dataset.jsonl").read_text())["events_none"] == row["events_none"]


def test_the_dataset_serves_labels_with_the_tokens(folder):
    write_log(folder)
    split = build(folder).rows[0]["split"]
    batch = next(iter(DataLoader(pegasus.TokenDataset(folder / "out", split=split, events=4), batch_size=8)))
    clicked = batch["label_mask"] & (batch["action_type"][..., 0] == LABEL_TYPES.index("click"))
    expected = [(act["x"] / 1280, act["y"] / 720) for act in ACTS if act["type"] == "click" and act["visible"]]
    np.testing.assert_allclose(batch["action_xy"][clicked][:, 0, :2], expected, atol=1e-4)
    assert set(batch["label_event"][0].tolist()) == set(batch["event"][0].tolist()) - {-1}
    assert json.loads(batch["actions"][0])[0]["event"] == 0


def test_it_resumes_and_notices_a_changed_log(folder):
    write_log(folder)
    split, labels = build(folder).rows[0]["split"], folder / "out/a.mp4.labels.jsonl"
    written_ns = labels.stat().st_mtime_ns
    assert build(folder).rows[0]["split"] == split and labels.stat().st_mtime_ns == written_ns
    write_log(folder, 1, rows=ROWS[4:])
    (row,) = build(folder).rows
    assert row["offset_s"] == pytest.approx(1, abs=0.07) and row["split"] == split
    labels.write_text("".join(labels.read_text().splitlines(keepends=True)[:-2]))
    with pytest.raises(pegasus.StoreError, match="damaged"):
        pegasus.TokenDataset(folder / "out")[0]
    labels.write_text("mine")
    assert "not labels that Pegasus wrote" in build(folder).run.problems[0].error and labels.read_text() == "mine"


def test_splits_are_stable_and_keep_copies_and_groups_together():
    keys = [split_keys(f"video {index}", None, None) for index in range(2000)]
    splits = assign_splits(keys)
    assert assign_splits(keys[:500]) == splits[:500] and 150 < splits.count("test") < 250
    assert len(set(assign_splits([split_keys(str(index), None, "one person") for index in range(50)]))) == 1
    tested = splits.index("test")
    copies = [split_keys(f"video {tested}", None, f"group {index}") for index in range(20)]
    assert assign_splits(keys + copies) == splits + ["test"] * 20


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the public logs")
def test_public_recorders(tmp_path):
    report = pegasus.build_dataset(SHARED / "public/logs", tmp_path, options=pegasus.LabelOptions(text="all"))
    human, *owa = report.rows
    assert (
        not report.run.problems
        and human["offset_s"] == pytest.approx(-0.30, abs=0.07)
        and "night light" in human["task"]
    )
    firsts = [
        [action for entry in pegasus.read_trajectory(tmp_path / f"{row['video']}.zarr") for action in entry.actions]
        for row in (human, *owa)
    ]
    assert sum(action.outside and action.type == "click" for action in firsts[0]) == 6
    # The pts of the frames that show the results; the first video's clock starts at 0.01.
    assert (firsts[1][0].time_s, firsts[2][0].time_s) == pytest.approx((0.47, 0.06), abs=0.07)
    assert (firsts[1][0].x * 906, firsts[1][0].y * 578) == pytest.approx((506, 272), abs=1)
    assert firsts[1][1].text == firsts[2][0].text == "test text"
    assert not any(b"300E5K" in data or b"Intel64" in data for data in files_under(tmp_path).values())


@needs("chromium")
def test_replaying_a_trajectory_reaches_the_same_screen(tmp_path):
    from dataclasses import replace

    from pegasus_train.recorder import draw_recipe, make_recording
    from pegasus_train.recorder.replay import replay
    from pegasus_train.recorder.take import Take
    from pegasus_train.recorder.web import open_web_app

    recipe = replace(draw_recipe("web", "test", "fast", 20, 1), width=854, height=480, scale=1.0, fps=15)
    video = make_recording(tmp_path / "in", recipe)
    with open_web_app(recipe) as screen:
        take = Take(screen, recipe, lambda _: None)
        take.run()
        recorded = take.rest()
    pegasus.build_dataset(video, tmp_path / "out", options=pegasus.LabelOptions(text="all"))
    actions = [
        action for entry in pegasus.read_trajectory(tmp_path / f"out/{video.name}.zarr") for action in entry.actions
    ]
    with open_web_app(recipe) as screen:
        start = screen.step([]).pixels
        replayed = replay(actions, screen, recipe)
    assert len({action.type for action in actions}) >= 3 and not np.array_equal(start, recorded)
    np.testing.assert_array_equal(replayed, recorded)
