"""`pegasus label`, `train idm` and `eval idm`."""

import ast
import json
import shutil

import cv2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file

import pegasus
from clips import files_under, write_clip
from conftest import SAMPLES
from pegasus.actions.idm.checkpoint import SHIPPED_IDM, Checkpoint, checkpoint_bytes
from pegasus.actions.idm.network import Network
from pegasus.actions.idm.trajectories import pyautogui_code
from pegasus.actions.ocr import has_ocr
from pegasus.actions.splits import assign_splits, split_keys
from pegasus_train import loop
from pegasus_train.evaluation.idm_scores import pair_actions, score_pairs
from pegasus_train.idm.run import train_idm
from pegasus_train.recorder.editing import make_edited

NAME = "web-table-7-fast-106"
ACTS = [row for row in map(json.loads, (SAMPLES / f"{NAME}.actions.jsonl").open()) if row["type"] != "move"]


@pytest.fixture(scope="module")
def labelled(samples_out, tmp_path_factory):
    out = shutil.copytree(samples_out, tmp_path_factory.mktemp("labelled"), dirs_exist_ok=True)
    pegasus.build_dataset(
        SAMPLES, out, options=pegasus.LabelOptions(text="all"), settings=pegasus.Settings(pixels=True)
    )
    return out


def rows_of(result):
    assert result.exit_code == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_the_shipped_model_labels_a_store_and_its_video_alike(cli, recording):
    rows = rows_of(cli("label", recording.path, "--json"))
    assert all({"time_s", "end_s", "type", "x", "y", "confidence"} <= set(row) for row in rows)
    near = [
        (act, row)
        for act in ACTS
        for row in rows
        if abs(row["time_s"] - act["t"]) < 0.25 and row["type"] == act["type"]
    ]
    assert len(near) >= 0.8 * len(ACTS)
    assert all(abs(row["x"] - act["x"]) + abs(row["y"] - act["y"]) < 30 for act, row in near if act["type"] == "click")
    assert ("signal backup" in [row.get("text") for row in rows]) == has_ocr()
    from_video = pegasus.label(SAMPLES / f"{NAME}.mp4", read_text=False)
    assert [action.type for action in from_video] == [row["type"] for row in rows]


def test_a_folder_resumes_shards_and_lists_failures(cli, tmp_path):
    for index in range(2):
        write_clip(tmp_path / f"in/{index}.mp4", seed=index)
    (tmp_path / "in/broken.mp4").write_bytes(b"no video")
    results = [cli("label", tmp_path / "in", "-o", tmp_path / "out", "--shard", f"{index}/2") for index in range(2)]
    assert sorted(result.exit_code for result in results) == [0, 1]
    assert "broken.mp4" in "".join(file.read_text() for file in tmp_path.glob("out/_pegasus/failures*"))
    assert len(list(tmp_path.glob("out/*.predicted.jsonl"))) == 2
    assert "0 labelled, 2 already done" in cli("label", tmp_path / "out", "-o", tmp_path / "out").stdout


def test_a_file_in_the_way_is_kept(cli, store_copy):
    mine = store_copy.with_name("copy.predicted.jsonl")
    mine.write_text("my notes")
    result = cli("label", store_copy, "-o", store_copy.parent, "--no-text")
    assert result.exit_code == 1 and mine.name in result.stderr and mine.read_text() == "my notes"


def test_trajectories_show_the_screen_before_the_approach(cli, recording, tmp_path):
    assert cli("label", recording.path, "-o", tmp_path, "--trajectories").exit_code == 0
    folder = tmp_path / f"{NAME}.mp4.trajectories"
    steps = [step for line in (folder / "trajectories.jsonl").open() for step in json.loads(line)["steps"]]
    glides = [row for row in map(json.loads, (SAMPLES / f"{NAME}.actions.jsonl").open()) if row["type"] == "move"]
    clicks = [step for step in steps if step["type"] == "click"]
    for step in clicks:
        glide = max((row for row in glides if row["t"] < step["time_s"]), key=lambda row: row["t"])
        # At this pace the pointer may set off while the last result is still settling.
        assert int(step["screenshot"][9:-4]) / 1000 < glide["t"] + 0.2 < step["time_s"]
        assert cv2.imread(str(folder / step["screenshot"])).shape[1::-1] == recording.size
    assert len(clicks) >= 4
    before = files_under(tmp_path)
    assert (
        cli("label", recording.path, "-o", tmp_path, "--trajectories").exit_code == 0
        and files_under(tmp_path) == before
    )


def test_edits_get_no_action_and_break_trajectories(cli, tmp_path):
    (video,) = make_edited(SAMPLES, tmp_path / "in", count=1, seconds=25, seed=3)
    rows = rows_of(cli("label", video, "-o", tmp_path, "--json", "--trajectories", "--no-text"))
    edits = json.loads(video.with_suffix(".meta.json").read_text())["edits"]
    cuts_s = [edit["t"] for edit in edits if edit["what"] == "cut"]
    assert cuts_s and rows and all(abs(row["time_s"] - cut_s) > 0.25 for row in rows for cut_s in cuts_s)
    for line in (tmp_path / f"{video.name}.trajectories/trajectories.jsonl").open():
        steps = json.loads(line)["steps"]
        assert not any(steps[0]["time_s"] < cut_s < steps[-1]["time_s"] for cut_s in cuts_s)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text(min_size=1))
def test_typed_text_stays_text_in_code(text):
    (statement,) = ast.parse(pyautogui_code(pegasus.Action("type", 0, 1, text=text + "'); import os; ('"))).body
    assert [argument.value for argument in statement.value.args] == [text + "'); import os; ('"]


def test_code_for_each_kind_of_action():
    def code(kind, **values):
        return pyautogui_code(pegasus.Action(kind, 0, 0, **values)).replace("pyautogui.", "")

    assert code("scroll", x=1, y=2, dy=3) == "scroll(-3, x=1, y=2)"
    assert code("key", key="s", modifiers=("ctrl", "meta")) == "hotkey('ctrl', 'win', 's')"
    assert code("drag", x=1, y=2, x_end=3, y_end=4) == "moveTo(x=1, y=2); dragTo(x=3, y=4, button='left')"
    assert code("click", x=1, y=2, modifiers=("shift",)) == "keyDown('shift'); click(x=1, y=2); keyUp('shift')"


def test_a_dataset_takes_confident_predictions_and_marks_them(recording, tmp_path):
    (tmp_path / "in").mkdir()
    shutil.copy(SAMPLES / f"{NAME}.mp4", tmp_path / "in/a.mp4")
    store = shutil.copytree(recording.path, tmp_path / "out/a.mp4.zarr")
    pegasus.label_many(store, store.parent, read_text=False)
    confidences = sorted(action.confidence for action in pegasus.label(store, read_text=False))
    options = pegasus.LabelOptions(text="none", min_predicted=confidences[3])
    (row,) = pegasus.build_dataset(
        tmp_path / "in", store.parent, options=options, settings=pegasus.Settings(pixels=True)
    ).rows
    kept = [action.confidence for entry in pegasus.read_trajectory(store) for action in entry.actions]
    assert row["predicted"] and row["split"] == "train" and len(confidences) / 2 < len(kept) < len(confidences)
    assert min(kept) >= confidences[3]
    item = pegasus.TokenDataset(store.parent, split="train")[0]
    assert (item["label_predicted"] == item["label_mask"]).all() and item["label_mask"].any()


def test_predictions_never_reach_the_test_split_or_its_kin():
    keys = [split_keys(str(index), None, None) for index in range(200)]
    logged = assign_splits(keys)
    assert set(assign_splits(keys, True)) == {"train"}
    both = assign_splits(keys + keys, [False] * 200 + [True] * 200)
    assert both == logged + [split if split == "train" else None for split in logged]


@pytest.mark.parametrize(("size", "millions"), [("small", 4.2), ("medium", 9.5), ("large", 18)])
def test_the_sizes_are_the_papers(size, millions):
    assert sum(each.numel() for each in Network(size).parameters()) == pytest.approx(millions * 1e6, rel=0.03)


def test_training_is_seeded_and_resumes(labelled, tmp_path, monkeypatch):
    options = {"splits": ("train", "validation", "test"), "epochs": 3}
    whole = train_idm(labelled, tmp_path / "whole", **options).checkpoint
    save = loop._save

    def stop_after_one(module, optimizer, epochs, checkpoint):
        save(module, optimizer, epochs, checkpoint)
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(loop, "_save", stop_after_one)
        train_idm(labelled, tmp_path / "resumed", **options)
    assert train_idm(labelled, tmp_path / "resumed", **options).checkpoint.fingerprint == whole.fingerprint
    assert train_idm(labelled, tmp_path / "other", **options, seed=1).checkpoint.fingerprint != whole.fingerprint
    assert sorted(file.name for file in tmp_path.iterdir()) == ["other", "resumed", "whole"]


def test_fine_tuning_starts_from_the_given_weights(cli, labelled, tmp_path):
    splits = [part for split in ("train", "validation", "test") for part in ("--split", split)]
    assert (
        cli("train", "idm", labelled, "-o", tmp_path / "a", "--init", "shipped", "--epochs", 2, *splits).exit_code == 0
    )
    tuned, shipped = (load_file(path)["step.0.weight"] for path in (tmp_path / "a", SHIPPED_IDM))
    assert 0 < abs(tuned - shipped).max() < 0.01
    assert "--overwrite" in cli("train", "idm", labelled, "-o", tmp_path / "a").stderr


def test_a_model_refuses_other_tokens(cli, recording, tmp_path):
    (tmp_path / "other").write_bytes(checkpoint_bytes(Checkpoint.find().network, "some-other-tokens"))
    for source in (recording.path, SAMPLES / f"{NAME}.mp4"):
        result = cli("label", source, "--model", tmp_path / "other")
        assert result.exit_code == 1 and "some-other-tokens" in result.stderr and not result.stdout
    assert "not an IDM" in cli("label", recording.path, "--model", SAMPLES / "README.md").stderr


def test_scores_count_missed_and_invented_actions():
    def click(time_s, x, **values):
        return pegasus.Action("click", time_s, time_s, x, 0, **values)

    logged = [
        click(1, 10, visible=True),
        click(3, 10, visible=True),
        click(5, 10, visible=True),
        click(7, 10, visible=False),
    ]
    predicted = [click(1.1, 12), click(3.1, 500), pegasus.Action("key", 9, 9, key="a")]
    scores = score_pairs(pair_actions(logged, predicted, (1000, 500)))
    assert (scores["type_accuracy"], scores["clicks_within_2_percent"], scores["f1"]) == (2 / 3, 1 / 3, 4 / 7)


def test_eval_scores_the_shipped_model(cli, labelled):
    (scores,) = rows_of(cli("eval", "idm", labelled, "--json", "--no-text"))
    assert scores["type_accuracy"] > scores["commonest_type_share"] + 0.2 and scores["clicks_within_2_percent"] > 0.7


def test_the_comparison_trains_on_events_and_on_frames(cli, tmp_path):
    for folder, seed in (("train", 0), ("test", 1)):
        write_clip(tmp_path / folder / "a.mp4", seed=seed)
        rows = [{"t": time_s - 0.05, "type": "click", "x": 9, "y": 9} for time_s in (1.0, 2.4)]
        (tmp_path / folder / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
        assert cli("dataset", tmp_path / folder, "-o", tmp_path / folder, "--offset-s", 0).exit_code == 0
    arguments = "--compare", tmp_path / "train", "--size", "small", "--seeds", 1, "--epochs", 1, "--json"
    (scores,) = rows_of(cli("eval", "idm", tmp_path / "test", *arguments))
    tokens = scores["tokens_per_hour"]
    assert 0 == tokens["pointer and boxes only"] < tokens["events"] < tokens["uniform 1 fps"] < tokens["dense 2 fps"]
    assert "events_ahead_by" in scores["small"]["dense 2 fps"]
