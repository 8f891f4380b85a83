"""`pegasus ask`, its memory, `frames_for` and `eval qa`."""

import json
import shutil
import threading
import time

import cv2
import numpy as np
import pytest
import skimage.data
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import pegasus
from clips import screens, write_clip
from conftest import SAMPLES, SMALL_VLM
from pegasus.geometry import Box
from pegasus.video import Picture
from pegasus.vlm.memory import MEMORY_VERSION, About, MemorySettings, VisualMemory
from pegasus.vlm.routing import STATES
from pegasus.vlm.selection import Candidates, choose, times_named_s
from pegasus.vlm.views import View, view_after
from pegasus_train.evaluation.qa_questions import gui_world_questions
from videos import film

BOX = Box(0, 0, 8, 8)


def new_memory(**sizes):
    return VisualMemory(About(MEMORY_VERSION, MemorySettings(**sizes), "any", "any"), 16)


@pytest.fixture
def slides(tmp_path):
    photos = [cv2.resize(photo, (320, 192)) for photo in (skimage.data.rocket(), skimage.data.chelsea())]
    return write_clip(tmp_path / "a.mp4", film(lambda time_s: photos[time_s >= 3], 6, 5))


def test_a_second_question_never_touches_the_video(slides, small_vlm, monkeypatch):
    now = pegasus.ask(slides, "What animal is on the screen right now?", vlm=small_vlm)
    assert "cat" in now.answer.lower() and now.visual_tokens <= 0.1 * 2 * 6 * 64 and now.evidence_s[-1] >= 3
    monkeypatch.setattr("av.open", None)
    assert pegasus.ask(slides, "What is shown at 0:00?", vlm=small_vlm).evidence_s[0] == 0


def test_a_tile_has_the_models_own_tokens(small_vlm):
    from pegasus.vlm.tiles import Tiles

    picture = Picture.of(skimage.data.astronaut())
    inputs = small_vlm.processor.image_processor([[picture.rgb()]], return_tensors="pt")
    with torch.no_grad():
        (plain,) = small_vlm.model.model.get_image_features(inputs["pixel_values"]).pooler_output
    assert (
        torch.cosine_similarity(torch.tensor(Tiles(small_vlm).of_picture(picture, picture.box)), plain).mean() > 0.995
    )


def test_a_running_watch_is_asked_through_its_store(tmp_path, small_vlm):
    video, store = write_clip(tmp_path / "a.mp4", screens(changes_s=(0.6, 9), seconds=11)), tmp_path / "a.zarr"
    watching = threading.Thread(target=list, args=[pegasus.Watch(video, store, settings=pegasus.Settings(pixels=True))])
    watching.start()
    while watching.is_alive() and not (store / "zarr.json").exists():
        time.sleep(0.05)
    early = pegasus.ask(store, "Summarise the whole video.", vlm=small_vlm, max_tokens=200)
    watching.join()
    late = pegasus.ask(store, "Summarise the whole video.", vlm=small_vlm, max_tokens=200)
    assert max(early.evidence_s) < 9 <= max(late.evidence_s)
    assert VisualMemory.load(tmp_path / "a.zarr.memory.safetensors").about.written == 1 + len(
        pegasus.load(store).events
    )


def test_a_real_server_answers_from_frames(cli, slides, real_endpoint):
    result = cli("ask", slides, "What animal is on the screen right now?", *real_endpoint, "--json")
    answer = json.loads(result.stdout)
    assert set(answer) == {"answer", "visual_tokens", "evidence_s"} and "cat" in answer["answer"].lower()


def test_frames_keep_to_the_budget_and_show_a_named_time_as_a_crop(recording):
    typing = max(recording.events, key=lambda event: event.end_s - event.start_s)
    evidence = recording.frames_for(f"What was typed at {typing.start_s:.0f} s?", max_tokens=600)
    assert sum(each.tokens for each in evidence) <= 600
    (crop,) = [each for each in evidence if each.time_s == typing.after_s]
    assert typing.boxes[0].share_in(crop.box) == 1 and crop.tokens < 50
    assert cv2.PSNR(crop.image, recording.reconstruct(crop.time_s)[crop.box.slices]) > 35


def test_questions_from_logs_find_their_evidence(cli, tmp_path):
    shutil.copytree(SAMPLES, tmp_path / "videos", ignore=shutil.ignore_patterns("desktop*"))
    scores = json.loads(cli("eval", "qa", tmp_path / "videos", "--no-answers", "--json").stdout)
    assert scores["questions"] > 8 and scores["evidence"]["store"]["all"] > 0.7


def test_typing_that_resumes_after_a_pause_is_shown_whole():
    frame = Box(0, 0, 1280, 720)
    begun = view_after(View(0, frame), 1, [Box(100, 100, 300, 116)], frame)
    rest = [Box(304, 100, 340, 116)]
    assert view_after(begun, 2, rest, frame).box.x0 < 100 and view_after(begun, 9, rest, frame).box.x0 > 250


def test_the_memory_is_bounded_spread_over_hours_and_saved_whole(tmp_path):
    memory, rng, sizes = new_memory(event_tokens=4, events=40, recent_tokens=20), np.random.default_rng(0), []
    for index in range(2000):
        memory.write(rng.normal(size=(8, 16)), View(7.2 * index, BOX))
        sizes += [len(memory.to_bytes())] * (index in (999, 1999))
    assert sizes[0] == pytest.approx(sizes[1], abs=16)
    assert np.diff([0, *(slot.start_s for slot in memory.bank.slots), 14_400]).max() < 4 * 14_400 / 40
    (tmp_path / "saved").write_bytes(saved := memory.to_bytes())
    loaded = VisualMemory.load(tmp_path / "saved")
    for state in STATES:
        blocks = loaded.read("", rng.normal(size=16), state, "long", 28)
        assert 20 <= sum(len(block.tokens) for block in blocks) <= 28
    assert loaded.to_bytes() == saved


def test_like_events_merge_only_when_close_in_time():
    memory, tokens = new_memory(event_tokens=4), np.random.default_rng(0).normal(5, 1, (8, 16))
    for time_s in (0, 1, 2.5, 9):
        memory.write(tokens, View(time_s, BOX))
    assert [(slot.start_s, slot.end_s, len(slot.payload.tokens)) for slot in memory.bank.slots] == [
        (0, 2.5, 4),
        (9, 9, 4),
    ]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(1, 300), max_size=40),
    st.sampled_from(STATES),
    st.integers(0, 2000),
    st.text() | st.just("at 0:07"),
)
def test_a_choice_never_exceeds_its_budget(costs, state, budget, question):
    order = np.arange(len(costs), dtype=float)
    chosen = choose(Candidates(order, np.array(costs, int), order), question, state, "long", budget)
    assert chosen == sorted(set(chosen)) and sum(costs[index] for index in chosen) <= budget


def test_the_states_choose_by_relevance_or_by_coverage():
    candidates = Candidates(np.arange(100.0), np.full(100, 16), -np.abs(np.arange(100.0) - 50))
    assert [len(choose(candidates, "", state, "streaming", 224)) for state in STATES] == [0, 2, 4, 12, 14]
    assert [len(choose(candidates, "", state, "long", 448)) for state in STATES] == [0, 8, 14, 24, 28]
    assert choose(candidates, "", "heavy_recent", "streaming", 224) == [49, 50]
    assert choose(candidates, "", "all_key_event", "streaming", 48) == [0, 50, 99]
    assert times_named_s("Between 1:02:03 and 4:05.5, or at 2 minutes? Not 16:9 or 50 s") == [3723, 245.5, 120]


def test_gui_worlds_annotations_are_scored(cli, slides):
    choice = {"Question": "Which animal appears?", "Options": ["A. A dog", "B) A cat"], "Correct Answer": "[[B]] A cat"}
    (file := slides.with_name("software.jsonl")).write_text(
        json.dumps({"video_path": "a.mp4", "MCQA": choice, "keyframes": []})
    )
    (question,) = gui_world_questions(file, slides.parent)
    assert (question.options, question.right) == (("A dog", "A cat"), 1)
    result = cli("eval", "qa", slides.parent, "--annotations", file, "--vlm", SMALL_VLM, "--max-tokens", 64, "--json")
    assert list(json.loads(result.stdout)["accuracy"]) == ["memory", "uniform", "recent", "no video"]
    file.write_text(json.dumps({"video_path": "a.mp4", "MCQA": choice | {"Correct Answer": "Z"}}))
    assert "line 1" in cli("eval", "qa", slides.parent, "--annotations", file, "--no-answers").stderr
