"""`pegasus eval events`, and the detector's scores on labelled recordings."""

import json
import sys
from pathlib import Path

import pytest

import pegasus
from pegasus.boundaries import Event
from pegasus.settings import read_settings
from pegasus_train.evaluation.events_labels import Action, Matches, find_recordings, match_events
from pegasus_train.evaluation.events_peer import has_peer
from videos import SHARED, fill, film, glide, page, pointer, write_video

SAMPLES = Path(__file__).parents[1] / "data_samples"
CLICK = {"t": 2, "type": "click", "x": 420, "y": 120, "box": [380, 80, 460, 140]}


@pytest.fixture
def folder(tmp_path):
    """One click, whose result comes in two stages 0.7 s apart."""

    def draw(time_s):
        image = page()
        fill(image, (380, 80, 460, 140), 90 if time_s >= 2 else 245)
        fill(image, (500, 250, 560, 300), 90 if time_s >= 2.7 else 245)
        pointer(image, glide(time_s, (0.5, 600, 320), (1.3, 420, 120)))
        return image

    write_video(tmp_path / "a.mp4", film(draw, 4, fps=10), fps=10)
    (tmp_path / "a.actions.jsonl").write_text(f"\n{json.dumps(CLICK)}\r\n\n", "utf-8-sig")
    return tmp_path


def rows_of(result):
    assert result.exit_code == 0
    return {row["detector"]: row for row in map(json.loads, result.stdout.splitlines())}


def test_scores_come_beside_the_baselines(folder, cli):
    result = cli("eval", "events", folder, "--json")
    rows = rows_of(result)
    assert list(rows)[:3] == ["pegasus", "paper", "rgb"]
    assert ("pyscenedetect" in rows) == has_peer(sys.executable) == ("pip install scenedetect" not in result.stderr)
    ours = rows["pegasus"]
    assert (ours["found"], ours["missed"], ours["false"], ours["f1"]) == (1, 0, 1, pytest.approx(2 / 3))
    assert ours["recall_by_type"] == {"click": [1, 1]} and ours["pointer_near"] == 1
    assert ours["box_coverage"] > 0.99 and 1 <= ours["box_area_ratio"] < 1.3
    assert "pegasus        F1 0.667" in cli("eval", "events", folder).stdout


def test_tuning_writes_better_settings_that_other_commands_accept(folder, cli):
    tuned = folder / "tuned.toml"
    assert rows_of(cli("eval", "events", folder, "--json", "--tune", tuned))["pegasus"]["f1"] == 1
    assert read_settings(tuned).detector.merge_s > 0.7
    assert len(cli("detect", folder / "a.mp4", "--settings", tuned).stdout.splitlines()) == 1


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"{", "truncated"),
        (b"[1]", "object"),
        (b'{"type": "click"}', "`t`"),
        (b'{"t": "soon", "type": "click"}', "$.t"),
        (b'{"t": NaN, "type": "click"}', "malformed"),
        (b'{"t": 2, "t_end": 1, "type": "click"}', "before"),
        (b'{"t": 2, "type": "click", "box": [1, 2]}', "$.box"),
        (b'{"t": 2, "type": "\xff"}', "UTF-8"),
    ],
)
def test_a_bad_row_is_named_by_file_and_line(tmp_path, cli, row, cause):
    (tmp_path / "a.mp4").touch()
    (tmp_path / "a.actions.jsonl").write_bytes(json.dumps(CLICK).encode() + b"\n\n" + row)
    result = cli("eval", "events", tmp_path)
    assert result.exit_code == 1 and "a.actions.jsonl, line 3" in result.stderr and cause in result.stderr


def test_missing_pieces_are_named(folder, cli):
    def refusal(*arguments):
        result = cli("eval", "events", *arguments)
        return result.exit_code, result.stderr.splitlines()[-1]

    assert refusal(folder / "absent") == (2, f"Error: {folder / 'absent'}: not a folder")
    assert "cannot be run" in refusal(folder, "--peer-python", folder / "absent")[1]
    assert "does not exist" in refusal(folder, "--tune", folder / "absent" / "a.toml")[1]
    (folder / "a.mp4").write_bytes(b"")
    assert refusal(folder) == (1, f"Error: {folder / 'a.mp4'}: the file is empty")
    (folder / "a.mp4").unlink()
    assert "no video of the same name" in refusal(folder)[1]
    (folder / "a.actions.jsonl").unlink()
    assert "no NAME.actions.jsonl" in refusal(folder)[1]


@pytest.mark.parametrize(
    ("spans_s", "counts"),
    [
        ([(5.1, 5.2)], (1, 0, 0)),
        ([(5.0, 5.0), (5.2, 5.2)], (1, 0, 1)),  # a second event inside one action
        ([(4.2, 4.3)], (0, 1, 0)),  # a hover effect counts neither way
        ([(4.2, 5.1)], (1, 0, 0)),  # unless it runs on into the click
        ([(8.0, 8.0)], (0, 1, 1)),  # an action that showed nothing
    ],
)
def test_matching_is_one_to_one(spans_s, counts):
    actions = [Action(4, "move", 4.4), Action(5, "click", 5.1), Action(8, "key", visible=False)]
    matches = match_events([Event(*span_s, ()) for span_s in spans_s], actions)
    assert (len(matches.found), len(matches.missed), len(matches.false)) == counts


def matches_in(recordings):
    return sum((match_events(list(pegasus.detect(each.video)), each.actions) for each in recordings), Matches())


def test_the_samples_score_well():
    assert matches_in(find_recordings(SAMPLES)).f1 >= 0.9


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the shared recordings")
def test_real_programs_score_well():
    matches = matches_in(find_recordings(SHARED / "recordings")[1:2])
    assert matches.f1 >= 0.96
    assert all(found >= 0.9 * total for found, total in matches.recall_by_type.values())
