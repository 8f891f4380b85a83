"""The policy: what it may see, its training, and the shipped one in a real browser."""

import json
from importlib.util import find_spec

import numpy as np
import pytest
import torch

import pegasus
from clips import assert_same_tokens, screens, write_clip
from conftest import needs
from pegasus.actions.readers.plain import read_plain
from pegasus.tokens.model import default_model
from pegasus.video import Video
from pegasus_train.policy import tasks
from pegasus_train.policy.agent import Agent
from pegasus_train.policy.demonstrations import record_seed, video_of
from pegasus_train.policy.episodes import decision_times_s, play
from pegasus_train.policy.examples import observations
from pegasus_train.policy.observing import ENCODINGS, SETTINGS, Observer
from pegasus_train.policy.weights import SHIPPED_POLICY, load_policy
from pegasus_train.policy.workers import sharing_model
from pegasus_train.recorder.gestures import Gesture
from pegasus_train.recorder.web import WebScreen, open_page

pytestmark = [needs("chromium"), pytest.mark.skipif(find_spec("playwright") is None, reason="needs Playwright")]
ALL = tasks.tasks_of(7)
SEARCH = ALL[0]
ONLY_SEARCH = {SEARCH.application: {"search": tasks.TASKS[SEARCH.application]["search"]}}


def arrays(seen):
    return [seen.cells, *vars(seen.history).values()]


def assert_same_input(first, second):
    for own, other in zip(arrays(first), arrays(second), strict=True):
        np.testing.assert_array_equal(own, other)


@pytest.fixture
def page():
    with open_page(SEARCH.recipe) as page:
        yield page


@pytest.fixture(scope="module")
def demonstration(tmp_path_factory):
    """Three steps: a click, typing and Enter."""
    folder = tmp_path_factory.mktemp("demonstrations")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tasks, "TASKS", ONLY_SEARCH)
        record_seed(folder, SEARCH.seed)
    video = video_of(folder, SEARCH)
    return video, list(decision_times_s(read_plain(video.with_suffix(".actions.jsonl"), None).actions))


def test_each_decision_comes_before_the_pointer_sets_off(demonstration):
    video, times_s = demonstration
    rows = [json.loads(line) for line in video.with_suffix(".actions.jsonl").read_text().splitlines()]
    assert [row["type"] for row in rows] == ["move", "click", "type", "key"]
    assert all(time_s + 0.1 < row["t"] for time_s, row in zip(times_s, [rows[0], *rows[2:]], strict=True))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_changing_all_later_frames_leaves_the_input_identical(demonstration, encoding, tmp_path):
    video, (_, time_s, _) = demonstration
    others = screens(size=(tasks.WIDTH, tasks.HEIGHT), changes_s=np.arange(0, 9, 0.3), seconds=20, fps=10)
    frames = [(frame.time_s, frame.picture.rgb()) for frame in Video(video, skip_idle=False)]
    changed = [(at_s, rgb if at_s <= time_s + 0.05 else other) for (at_s, rgb), (_, other) in zip(frames, others)]  # noqa: B905
    model = sharing_model()
    first, second = (
        observations(write_clip(tmp_path / f"{name}.mp4", own[:60]), [time_s, 5.9], encoding, model)
        for name, own in (("same", frames), ("changed", changed))
    )
    assert_same_input(first[0], second[0])
    assert len(first[0].history) and (encoding == "events" or not np.array_equal(first[1].cells, second[1].cells))


def test_the_agent_has_the_tokens_of_encode(demonstration, tmp_path):
    video, observer = demonstration[0], Observer("events", default_model())
    for frame in Video(video):
        observer.push(frame.picture, frame.time_s)
    stored = pegasus.encode(video, tmp_path / "a.zarr", settings=SETTINGS).sequence()
    live = pegasus.Encoder().sequence(observer.steps)
    assert len(observer.steps) >= 3
    assert_same_tokens(live, stored.select(np.arange(len(live))))


def test_a_history_is_read_the_same_beside_a_longer_one(demonstration):
    seen, policy = observations(*demonstration, "events", sharing_model()), load_policy(SHIPPED_POLICY)
    with torch.no_grad():
        together = policy([SEARCH.goal] * 3, seen)
        for index in range(3):
            for alone, among in zip(policy([SEARCH.goal], seen[index : index + 1]), together, strict=True):
                torch.testing.assert_close(alone[0], among[index], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(("labels", "name"), [("predicted", "predicted"), ("logged", "logged+openings")])
def test_a_policy_is_trained_and_scored(cli, labels, name, monkeypatch, tmp_path):
    monkeypatch.setattr(tasks, "TASKS", ONLY_SEARCH)
    monkeypatch.setattr("pegasus_train.policy.openings.BLOCK_LAYOUTS", 2)
    for module in ("policy.run", "evaluation.policy"):  # other processes would have all the tasks
        monkeypatch.setattr(f"pegasus_train.{module}.for_seeds", lambda work, seeds, _: list(map(work, seeds)))
    options = ["-o", tmp_path / "policy", "--layouts", 1, "--opening-layouts", 1, "--epochs", 2, "--labels", labels]
    assert f"events-idm-{name}, from" in cli("train", "policy", tmp_path, *options).stdout
    assert cli("train", "policy", tmp_path, *options).exit_code == 2
    assert "not a policy" in cli("eval", "policy", tmp_path / "search-0.mp4").stderr
    if labels == "predicted":
        scores = json.loads(
            cli("eval", "policy", SHIPPED_POLICY, tmp_path / "policy", "--episodes", 1, "--json").stdout
        )
        assert list(scores["policies"]) == ["events-idm-logged+openings", "events-idm-predicted", "replay", "random"]
        assert scores["success"] == scores["by_task"]["search"] and scores["each_step"]["events"]["tokens"] >= 32


def test_every_check_passes_for_the_demonstrator_and_not_before(page):
    for task in ALL:
        passed_early = []

        def choose(screen, passed_early=passed_early):
            passed_early.append(screen.is_done())
            return WebScreen.next_gesture(screen)

        assert play(page, task, lambda _: None, choose, task.steps)[1] and passed_early == [False] * task.steps
    assert len(ALL) == 20 and not play(page, SEARCH, lambda _: None, lambda _: Gesture("key", key="Return"), 1)[1]


def test_the_shipped_policy_does_most_tasks_on_a_new_layout(page):
    policy, model, done = load_policy(SHIPPED_POLICY), sharing_model(), []
    for task in ALL[::2]:
        agent = Agent(policy, "events", model, task)
        done.append(play(page, task, agent.show, agent.choose, task.steps + 1)[1])
    assert sum(done) >= 5
