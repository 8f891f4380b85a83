"""The natural domain: the detector, its predictor and its memory."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import skimage.data
from hypothesis import given, settings
from hypothesis import strategies as st

import pegasus
from clips import assert_same_tokens, write_clip
from pegasus.boundaries.natural.detector import NaturalDetector
from pegasus.boundaries.protocol import run_detector
from pegasus.detection import Sight, make_detector
from pegasus.tokens.model import default_model
from pegasus.video import Picture, Video
from pegasus.vlm.bank import EventMemory, unit
from pegasus_train.natural.footage import make_footage
from videos import film

NATURAL = pegasus.Settings(domain="natural")
CAT, ROCKET, GRASS = (
    np.broadcast_to(np.atleast_3d(cv2.resize(photo, (480, 240))), (240, 480, 3))
    for photo in (skimage.data.chelsea(), skimage.data.rocket(), skimage.data.grass())
)


def spliced(time_s):
    """Slow pans, with a cut at 3.3 s and a dissolve from 6 s to 7 s."""
    share = np.clip(time_s - 6, 0, 1)
    scene = CAT if time_s < 3.3 else (1 - share) * ROCKET + share * GRASS
    return np.ascontiguousarray(scene[:192, round(8 * time_s) :][:, :320], np.uint8)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("natural") / "a.mp4", film(spliced, 10, 10))


def detector():
    return make_detector(NATURAL, Sight.of(default_model(), NATURAL))


def test_a_cut_and_a_dissolve_are_found(cli, video):
    cut, dissolve = map(json.loads, cli("detect", video, "--domain", "natural", "--json").stdout.splitlines())
    assert (cut["start_s"], cut["flags"]) == (pytest.approx(3.3), ["cut"]) and 5.9 < dissolve["start_s"] < 7


def test_an_event_is_the_same_if_the_video_is_cut_off_soon_after_it(video):
    frames = list(Video(video))
    events = list(run_detector(detector(), frames))
    for event in events:
        causal = detector()
        pushed = [
            each
            for frame in frames
            if frame.time_s <= event.end_s + 1.5
            for each in causal.push(frame.picture, frame.time_s)
        ]
        assert pushed[-1] == event and (pushed[-1].embedding == event.embedding).all()
    assert len(events) == 2


def test_a_still_cameras_noise_makes_no_events_and_needs_no_backbone():
    rng, seen = np.random.default_rng(0), []
    still = NaturalDetector(lambda image: seen.append(image) or default_model().embed_image(image))
    for index in range(300):
        noisy = CAT * rng.normal(1, 0.004) + rng.normal(0, 8, CAT.shape)
        assert not still.push(noisy.clip(0, 255).astype(np.uint8), index / 10)
    assert not still.flush() and len(seen) == 1


def test_encoding_stores_pooled_embeddings_by_every_way_in(cli, video, tmp_path):
    assert cli("encode", video, "-o", tmp_path, "--domain", "natural").exit_code == 0
    isolated, direct = (
        pegasus.load(tmp_path / "a.mp4.zarr"),
        pegasus.encode(video, tmp_path / "b.zarr", settings=NATURAL),
    )
    assert_same_tokens(isolated.sequence(), direct.sequence())
    cat, rocket = (default_model().embed_image(Picture.of(spliced(time_s)).rgb((160, 160))) for time_s in (3, 3.5))
    pooled = isolated.event_embeddings[0].astype(np.float32)
    assert len(isolated.event_embeddings) == 2 and min(pooled @ cat, pooled @ rocket) > cat @ rocket + 0.05
    assert 3.3 <= pegasus.search(tmp_path, "a rocket")[0].time_s < 6
    assert cli("view", isolated.path, "-o", tmp_path / "a.html").exit_code == 0
    assert "domain" in cli("encode", video, "-o", tmp_path).stderr


def test_a_predictor_is_trained_without_labels_and_belongs_to_its_embeddings(cli, tmp_path):
    (footage,) = make_footage(tmp_path / "in", split="train", count=1, seconds=25, seed=1)
    (tmp_path / "small.toml").write_text("[natural]\ninput_px = 64\n")
    options = "--settings", tmp_path / "small.toml"
    assert "train predictor" in cli("detect", footage, "--domain", "natural", *options).stderr
    assert cli("train", "predictor", tmp_path / "in", "-o", tmp_path / "mine", *options).exit_code == 0
    scores = json.loads(
        cli("eval", "boundaries", tmp_path / "in", "--predictor", tmp_path / "mine", "--json", *options).stdout
    )
    assert scores["recall"] > 0.5 and {"without_drift", "without_motion", "without_prediction"} <= set(scores)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([0.0, 0.03, 0.2, 0.5, 4.0]), st.integers(0, 255)), min_size=1, max_size=40))
def test_events_are_ordered_and_whole_for_any_frames(steps):
    found = NaturalDetector(
        lambda image: np.array([np.cos(image.mean() / 80), np.sin(image.mean() / 80)]),
        replace(NATURAL.natural, piece_s=1),
    )
    times_s = np.cumsum([gap_s for gap_s, _ in steps])
    frames = [
        pegasus.Frame(time_s, Picture.of(np.full((20, 30, 3), grey, np.uint8)))
        for time_s, (_, grey) in zip(times_s, steps, strict=True)
    ]
    last_s = times_s[0]
    for event in run_detector(found, frames):
        assert (
            last_s <= event.start_s <= event.end_s <= event.after.time_s <= times_s[-1]
            and event.before.time_s <= event.start_s
        )
        assert event.boxes and np.linalg.norm(event.embedding) == pytest.approx(1, abs=1e-4)
        last_s = event.end_s


def test_the_memory_merges_repeats_retrieves_and_stays_bounded():
    memory, vectors = EventMemory(capacity=50), unit(np.random.default_rng(0).normal(size=(2000, 64)))
    for index in (0, 0, 1, 0):
        memory.remember(vectors[index], len(memory.slots), len(memory.slots) + 1, f"event {index}")
    assert [slot.payload for slot in memory.slots] == ["event 0", "event 1", "event 0"]
    assert [slot.payload for slot in memory.retrieve(vectors[1], 1)] == ["event 1"]
    for index, vector in enumerate(vectors):
        memory.remember(vector, 5 + 4 * index, 6 + 4 * index, "")
    assert len(memory.slots) == 50 and np.diff([0, *(slot.start_s for slot in memory.slots), 8000]).max() < 800
