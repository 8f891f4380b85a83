"""What the detector must find and what it must ignore, on drawn recordings that went through a real codec."""

import json
import math
from itertools import pairwise

import cv2
import numpy as np
import pytest

import pegasus
from pegasus.boundaries import DetectorSettings
from pegasus.boundaries.protocol import run_detector
from pegasus.detection import screen_detector
from pegasus.geometry import Box, hull
from pegasus.video import Video
from videos import ARROW, I_BEAM, fill, film, footage, glide, page, pointer, write, write_video

LIGHT, DARK = page(), page(dark=True)
CHECKBOX = Box(400, 100, 414, 114)
SENTENCE = "the quick brown fox jumps over a lazy dog "


@pytest.fixture
def record(tmp_path):
    """Writes a video of `draw(image, time_s)` painting over a background."""

    def record(draw, seconds=4, background=LIGHT, fps=30, **options):
        def picture(time_s):
            image = background.copy()
            draw(image, time_s)
            return image

        return write_video(tmp_path / "a.mp4", film(picture, seconds, fps), fps=fps, **options)

    return record


@pytest.fixture
def events_of(record):
    return lambda *arguments, **options: list(pegasus.detect(record(*arguments, **options)))


def starts_s(events):
    return pytest.approx([event.start_s for event in events], abs=0.11)


def checkbox(image, ticked, box=CHECKBOX):
    cv2.rectangle(image, box[:2], (box.x1 - 1, box.y1 - 1), (110, 110, 110))
    if ticked:
        cv2.polylines(image, [np.array([(3, 7), (6, 10), (11, 3)]) + box[:2]], False, (20, 90, 220), 2)


def caret(image, x, time_s, width=1):
    if time_s % 1.06 < 0.53:
        fill(image, (x, 186, x + width, 204), 20)


def tick_at_2_s(image, time_s):
    checkbox(image, time_s >= 2)


def type_a_letter(image, time_s):
    write(image, "word" + "s" * (time_s >= 2), 350, 200)
    caret(image, *((396, time_s - 2) if time_s >= 2 else (387, time_s)))


def delete_a_letter(image, time_s):
    write(image, "word" + "s" * (time_s < 2), 350, 200)
    caret(image, *((387, time_s - 2) if time_s >= 2 else (396, time_s)))


def select_a_word(image, time_s):
    if time_s >= 2:
        fill(image, (350, 186, 390, 204), (180, 210, 255))
    write(image, "word", 350, 200)


def change_only_the_hue(image, time_s):
    fill(image, (400, 100, 420, 120), (0, 150, 90) if time_s >= 2 else (230, 85, 60))


def shade_a_dark_row(image, time_s):
    fill(image, (350, 100, 600, 124), 42 if time_s >= 2 else 32)


@pytest.mark.parametrize(
    ("draw", "background", "place"),
    [
        (tick_at_2_s, LIGHT, (403, 103, 411, 110)),
        (type_a_letter, LIGHT, (388, 194, 392, 200)),
        (delete_a_letter, LIGHT, (388, 194, 392, 200)),
        (select_a_word, LIGHT, (350, 186, 390, 204)),
        (change_only_the_hue, LIGHT, (400, 100, 420, 120)),
        (shade_a_dark_row, DARK, (350, 100, 600, 124)),
    ],
)
def test_a_small_change_is_one_event_with_a_tight_box(events_of, draw, background, place):
    (event,) = events_of(draw, background=background)
    assert event.before.time_s < 2 <= event.start_s <= event.end_s <= event.after.time_s < 2.4
    assert Box(*place).share_in(event.boxes[0]) > 0.95 and hull(event.boxes).share_in(Box(*place).padded(14)) == 1
    assert event.pointer is None and not event.flags


@pytest.mark.parametrize(
    ("size", "fps"), [((854, 480), 1), ((854, 480), 120), ((1920, 1080), 5), ((3840, 2160), 2), ((5120, 2880), 2)]
)
def test_a_checkbox_is_found_at_any_size_and_rate(events_of, size, fps):
    (event,) = events_of(tick_at_2_s, 3, page(size=size), fps)
    assert event.start_s == pytest.approx(2, abs=0.05) and event.boxes[0].share_in(CHECKBOX.padded(10)) == 1


@pytest.mark.parametrize("fade_s", [0.5, 2.5])
def test_a_fade_is_one_event_from_nothing_to_everything(events_of, fade_s):
    def draw(image, time_s):
        fill(image, (350, 80, 600, 250), round(np.interp(time_s, (2, 2 + fade_s), (245, 185))))

    (event,) = events_of(draw, 6)
    assert event.before.picture.rgb()[160, 470, 0] >= 241 and event.after.picture.rgb()[160, 470, 0] <= 191


def test_typing_with_pauses_is_one_event(events_of):
    keystrokes_s = 1 + np.cumsum(np.random.default_rng(0).choice([0.1, 0.15, 0.2, 0.6], 24))

    def draw(image, time_s):
        count = np.searchsorted(keystrokes_s, time_s)
        write(image, SENTENCE[:count], 350, 200)
        caret(image, 351 + 9 * count, time_s - (keystrokes_s[count - 1] if count else 0))

    (event,) = events_of(draw, keystrokes_s[-1] + 2)
    assert (event.start_s, event.end_s) == pytest.approx(keystrokes_s[[0, -1]], abs=0.15)


def test_a_minute_of_typing_comes_in_pieces_that_join(record):
    keystrokes_s = 1 + np.cumsum(np.random.default_rng(1).uniform(0.1, 0.3, 300))

    def draw(image, time_s):
        text = (SENTENCE * 8)[: np.searchsorted(keystrokes_s, time_s)]
        for row in range(10):
            write(image, text[30 * row : 30 * row + 30], 340, 60 + 24 * row)

    path = record(draw, keystrokes_s[-1] + 1, fps=10)
    pieces = list(run_detector(screen_detector(DetectorSettings()), Video(path)))
    assert [piece.continuing for piece in pieces] == [True] * (len(pieces) - 1) + [False]
    assert max(piece.end_s - piece.start_s for piece in pieces) < 5.5
    assert all(earlier.after is later.before for earlier, later in pairwise(pieces))
    (event,) = pegasus.detect(path)
    assert (event.start_s, event.end_s) == pytest.approx(keystrokes_s[[0, -1]], abs=0.15)


def test_a_long_scroll_is_one_event(events_of):
    rng = np.random.default_rng(0)
    document = np.full((2000, 640, 3), 245, np.uint8)
    for y in range(20, 2000, 24):
        write(document, SENTENCE[rng.integers(20) :][: rng.integers(10, 40)], 20, y)

    def draw(image, time_s):
        image[24:] = document[round(np.interp(time_s, (1, 7), (0, 1200))) :][:336]

    (event,) = events_of(draw, 8, fps=15)
    assert (event.start_s, event.end_s) == pytest.approx((1, 7), abs=0.15) and not event.flags


@pytest.mark.parametrize("reach_px", [60, 220])
def test_selecting_by_dragging_is_one_event(events_of, reach_px):
    def draw(image, time_s):
        x, y = glide(time_s, (0.5, 560, 320), (1.2, 350, 195), (2, 350, 195), (3, 350 + reach_px, 195))
        if time_s > 2:
            fill(image, (350, 186, x, 204), (150, 190, 255))
        write(image, SENTENCE[:28], 350, 200)
        pointer(image, (x, y), I_BEAM)

    (event,) = events_of(draw)
    assert 2 <= event.start_s < 2.7 and event.before.time_s < 2.1 and event.after.time_s > 2.9


def test_two_quick_clicks_are_two_events_with_their_pointers(events_of):
    def draw(image, time_s):
        checkbox(image, time_s >= 2)
        checkbox(image, time_s >= 2.5, CHECKBOX.moved(100, 60))
        pointer(image, glide(time_s, (0.5, 560, 320), (1.2, 412, 112), (2.1, 412, 112), (2.35, 512, 172)))

    events = events_of(draw)
    assert starts_s(events) == [2, 2.5]
    assert math.dist(events[0].pointer, (412, 112)) < 6 and math.dist(events[1].pointer, (512, 172)) < 6


def wander(time_s):
    return glide(time_s, (0.5, 560, 300), (1.5, 60, 50), (2.5, 60, 50), (3.5, 90, 240), (4.5, 90, 240), (5, 500, 80))


def spinner(image, time_s):
    cv2.ellipse(image, (500, 250), (14, 14), 400 * time_s, 0, 110, (20, 90, 220), 3, cv2.LINE_AA)


def chart(image, time_s):
    xs = np.arange(440, 630, 4)
    line = np.stack([xs, 280 + 40 * np.sin(xs / 19 + 4 * time_s) * np.cos(xs / 47 + time_s)], axis=1)
    cv2.polylines(image, [line.astype(np.int32)], False, (200, 40, 90), 2, cv2.LINE_AA)


def film_in_a_corner(image, time_s):
    image[200:340, 420:620] = footage(time_s, (200, 140))


def hover_over_rows(image, time_s):
    x, y = wander(time_s)
    if x < 300 and 42 <= y < 250:
        row = image[42 + (y - 42) // 26 * 26 :][:26, :300]
        row[:] = row * 0.9
    pointer(image, (x, y))


DISTRACTORS = {
    "arrow": lambda image, time_s: pointer(image, wander(time_s)),
    "large arrow": lambda image, time_s: pointer(image, wander(time_s), scale=2.5),
    "changing pointer": lambda image, time_s: pointer(image, wander(time_s), I_BEAM if 1.2 < time_s < 3 else ARROW),
    "line caret": lambda image, time_s: caret(image, 350, time_s),
    "block caret": lambda image, time_s: caret(image, 350, time_s, 9),
    "clock": lambda image, time_s: write(image, f"10:42:{int(time_s) + 17}", 500, 200),
    "spinner": spinner,
    "chart": chart,
    "film": film_in_a_corner,
    "hover": hover_over_rows,
}


@pytest.mark.parametrize("name", DISTRACTORS)
def test_a_distractor_neither_makes_events_nor_hides_them(events_of, name):
    def draw(image, time_s):
        checkbox(image, 2 <= time_s < 4)
        DISTRACTORS[name](image, time_s)

    events = events_of(draw, 7)
    assert starts_s(events) == [2, 4]
    assert all(hull(event.boxes).share_in(CHECKBOX.padded(10)) == 1 for event in events)


def test_keyframes_under_heavy_compression_are_not_events(events_of):
    assert starts_s(events_of(select_a_word, 6, crf="36", g="20")) == [2]


def test_a_dialog_over_a_film_is_an_event(events_of):
    def draw(image, time_s):
        image[60:340, 300:620] = footage(time_s, (320, 280))
        if time_s >= 5:
            fill(image, (360, 140, 560, 240), 250)
            write(image, "Save changes?", 380, 180)

    (event,) = events_of(draw, 8, fps=15)
    assert event.start_s == pytest.approx(5, abs=0.11) and Box(360, 140, 560, 240).share_in(event.boxes[0]) > 0.95


def test_a_menu_that_hovering_opens_is_an_event(events_of):
    def draw(image, time_s):
        if time_s >= 1.5:
            fill(image, (400, 24, 540, 140), 225)
            for row, label in enumerate(("New window", "Open recent", "Save a copy", "Preferences")):
                write(image, label, 410, 48 + 26 * row)
        pointer(image, glide(time_s, (0.8, 560, 320), (1.5, 420, 14)))

    assert starts_s(events_of(draw)) == [1.5]


@pytest.mark.parametrize(
    ("edited", "flag"),
    [
        (lambda time_s: DARK[::-1, ::-1], "cut"),
        (lambda time_s: cv2.resize(LIGHT[30:270, :427], (640, 360)), "zoom"),
        (lambda time_s: footage(time_s, (640, 360)), "footage"),
    ],
)
def test_edits_are_flagged(events_of, edited, flag):
    def draw(image, time_s):
        if time_s >= 2:
            image[:] = edited(time_s)

    (event,) = events_of(draw, fps=15)
    assert flag in event.flags


@pytest.mark.parametrize("score", ["paper", "rgb"])
def test_whole_frame_scores_find_a_page_load_and_miss_a_checkbox(record, score):
    def draw(image, time_s):
        if time_s >= 2:
            image[24:] = DARK[24:]
        checkbox(image, time_s >= 4)

    (event,) = pegasus.detect(record(draw, 6), detector=DetectorSettings(score=score))
    assert event.before.time_s < 2 <= event.after.time_s and event.start_s == pytest.approx(2, abs=0.11)
    assert event.boxes[0].area > 0.9 * 640 * 336


def test_the_papers_median_drops_a_flicker_that_rgb_differencing_keeps(record):
    path = record(lambda image, time_s: image.fill(0) if time_s == 2 else None, fps=10, crf="0")
    assert not list(pegasus.detect(path, detector=DetectorSettings(score="paper")))
    assert starts_s(pegasus.detect(path, detector=DetectorSettings(score="rgb"))) == [2]


def test_events_do_not_depend_on_the_number_of_threads(record):
    path = record(lambda image, time_s: (hover_over_rows(image, time_s), checkbox(image, time_s % 4 > 2)), 9, g="60")
    runs = [
        [(event, event.before.time_s, event.after.time_s) for event in pegasus.detect(Video(path, threads=threads))]
        for threads in (1, 2, 4)
    ]
    assert len(runs[0]) == 4 and runs[0] == runs[1] == runs[2]


@pytest.mark.parametrize(
    "given", [{"merge_s": -1}, {"sigmas": math.nan}, {"piece_s": 0}, {"score": "best"}, {"score_floor": 9}]
)
def test_settings_out_of_range_are_refused_by_name(given):
    with pytest.raises(ValueError, match=next(iter(given))):
        DetectorSettings(**given)


def test_the_command_prints_one_object_for_each_event(record, cli):
    (line,) = cli("detect", record(tick_at_2_s), "--json").stdout.splitlines()
    row = json.loads(line)
    assert (row["start_s"], row["pointer"], row["flags"]) == (pytest.approx(2, abs=0.05), None, [])
    assert Box(*row["boxes"][0]).touches(CHECKBOX)
