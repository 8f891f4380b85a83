"""What holds for every detector on any frames at all."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pegasus.boundaries import DetectorSettings
from pegasus.boundaries.protocol import run_detector
from pegasus.boundaries.regions import cover
from pegasus.detection import screen_detector
from pegasus.video import Frame, Picture

quick = settings(max_examples=80, derandomize=True, deadline=None, database=None)
sizes = st.sampled_from([(1, 1), (3, 50), (9, 7), (65, 47), (200, 120), (321, 243)])
detector_settings = st.builds(
    DetectorSettings,
    score=st.sampled_from(["local", "local", "paper", "rgb"]),
    merge_s=st.sampled_from([0, 0.3, 2]),
    piece_s=st.sampled_from([0.5, 5]),
    lookahead_s=st.sampled_from([0, 1, 3.2]),
)


def scribbles(seed, size, count=60):
    """Frames at ragged times in which patches appear and a small textured thing wanders, off the edges too."""
    rng = np.random.default_rng(seed)
    screen, sprite = np.full((size[1], size[0], 3), 200, np.uint8), rng.integers(0, 2, (17, 11, 1)) * 255
    gaps_s = rng.choice([0, 0.008, 0.033, 0.1, 0.5, 40], 3)
    time_s, busyness, place, velocity = 0.0, rng.random(), np.array(size) // 2, rng.integers(-15, 15, 2)
    for _ in range(count):
        if rng.random() < busyness**2:
            (x, y), (width, height) = rng.integers(0, size), rng.choice([1, 3, 12, 60, 400], 2)
            screen[y : y + height, x : x + width] = rng.integers(0, 256, 3)
        place = (place + velocity * (rng.random() < 0.8)) % size
        shown = screen.copy()
        under = shown[place[1] : place[1] + 17, place[0] : place[0] + 11]
        under[:] = sprite[: under.shape[0], : under.shape[1]]
        yield Frame(time_s, Picture.of(shown))
        time_s += float(rng.choice(gaps_s))


@quick
@given(st.integers(0, 2**32), sizes, detector_settings)
def test_events_are_well_formed_and_in_order(seed, size, chosen):
    detector = screen_detector(chosen)
    events = list(run_detector(detector, scribbles(seed, size)))
    for event in events:
        assert event.before.time_s <= event.start_s <= event.end_s <= event.after.time_s
        assert 1 <= len(event.boxes) <= 4
        assert all(box.area and box.share_in(event.after.picture.box) == 1 for box in event.boxes)
    for earlier, later in pairwise(events):
        assert earlier.after.time_s <= later.before.time_s and earlier.end_s <= later.start_s
    assert not events or not events[-1].continuing
    assert list(run_detector(detector, scribbles(seed, size))) == events  # flushing leaves it as new


@quick
@given(st.integers(0, 2**32), sizes, detector_settings)
def test_a_still_picture_has_no_events(seed, size, chosen):
    rgb = np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), np.uint8)
    assert not list(run_detector(screen_detector(chosen), (Frame(index / 5, Picture.of(rgb)) for index in range(12))))


@settings(quick, max_examples=20)
@given(st.sampled_from([0, 0.5, 1, 3.2]), st.sampled_from([2, 10, 30]), st.integers(1, 8))
def test_an_event_is_reported_within_a_bounded_time(lookahead_s, fps, change_s):
    chosen = DetectorSettings(lookahead_s=lookahead_s)
    detector, pictures = (
        screen_detector(chosen),
        [Picture.of(np.full((48, 64, 3), grey, np.uint8)) for grey in (40, 200)],
    )
    times_s = np.arange(16 * fps) / fps
    (reported_s,) = (time_s for time_s in times_s for _ in detector.push(pictures[int(time_s >= change_s)], time_s))
    assert reported_s <= change_s + lookahead_s + chosen.run_s + 0.1 + 3 / fps


@quick
@given(st.integers(0, 2**32), sizes, st.floats(0, 0.02))
def test_four_boxes_hold_every_changed_pixel(seed, size, density):
    mask = (np.random.default_rng(seed).random(size[::-1]) < density).astype(np.uint8)
    boxes = cover(mask)
    for box in boxes:
        mask[box.slices] = 0
    assert len(boxes) <= 4 and not mask.any()


@pytest.mark.parametrize("score", ["local", "paper"])
@pytest.mark.parametrize(("shape", "time_s", "message"), [((8, 8, 3), 0.5, "backwards"), ((16, 8, 3), 2, "size")])
def test_frames_that_break_the_protocol_are_refused(score, shape, time_s, message):
    detector = screen_detector(DetectorSettings(score=score))
    detector.push(np.zeros((8, 8, 3), np.uint8), 1)
    with pytest.raises(ValueError, match=message):
        detector.push(np.zeros(shape, np.uint8), time_s)
