"""One long video gives the same steps whether it is read in one pass or from several chapters at once."""

import numpy as np
import pytest

import pegasus
from clips import assert_same_tokens, screens
from pegasus.batch import chapters
from pegasus.boundaries.screen.detector import ScreenDetector
from pegasus.video import Video
from videos import glide, pointer, write_video

SETTINGS = pegasus.Settings(pegasus.DetectorSettings(chapter_s=20), pegasus.TokenSettings(keyframe_every_s=8))
# Nothing happens in the third chapter, so its detector cannot prove itself, and the second reads on to the fourth.
CHANGES_S = [2, 12, 21, 28, 33, 62, 68, 73, 82, 88, 93]
SECONDS = 100


def write(path, frames=None, **options):
    return write_video(path, frames or screens(0, CHANGES_S, SECONDS), fps=5, **{"g": "35"} | options)


@pytest.fixture
def takeovers(monkeypatch):
    """The chapters whose own processes were followed."""
    followed, skip_past = [], chapters._Chapter.skip_past

    def noting(chapter, wanted):
        if takes_over := (yield from skip_past(chapter, wanted)):
            followed.append(chapter.index)
        return takes_over

    monkeypatch.setattr(chapters._Chapter, "skip_past", noting)
    return followed


@pytest.fixture(scope="module")
def model():
    return pegasus.Model(threads=1)


def encoded_both_ways(video, model, threads=4):
    recordings = []
    for model.threads in (1, threads):
        recordings.append(pegasus.encode(video, video.with_suffix(f".{model.threads}"), settings=SETTINGS, model=model))
    one, many = recordings
    assert list(one.events) == list(many.events)
    assert (one.duration_s, one.record.damage) == (many.duration_s, many.record.damage)
    assert one.record.size_changes_s == many.record.size_changes_s
    assert_same_tokens(one.sequence(), many.sequence())
    return many


@pytest.mark.parametrize("threads", [2, 10], ids=["in two waves", "with two decoders for each chapter"])
def test_many_cores_give_the_tokens_of_one(tmp_path, model, takeovers, monkeypatch, threads):
    monkeypatch.setattr(chapters, "MIN_THREADS", 2)
    recording = encoded_both_ways(write(tmp_path / "a.mp4"), model, threads)
    assert [event.start_s for event in recording.events] == CHANGES_S
    assert takeovers == [1, 3, 4]


def test_a_new_size_is_not_lost_between_chapters(tmp_path, model, takeovers):
    sizes = [((320, 192), 30, [2, 28]), ((160, 96), 4, []), ((320, 192), 46, [15, 35])]
    parts = [
        write(tmp_path / "part.ts", screens(0, at_s, seconds, size=size)).read_bytes() for size, seconds, at_s in sizes
    ]
    (video := tmp_path / "a.ts").write_bytes(b"".join(parts))
    assert len(encoded_both_ways(video, model).record.size_changes_s) == 2


def test_damage_is_not_lost_between_chapters(tmp_path, model, takeovers):
    data = bytearray((video := write(tmp_path / "a.mp4")).read_bytes())
    third = data.index(b"moov") // 3
    data[third : third + 2000] = bytes(2000)
    video.write_bytes(data)
    assert encoded_both_ways(video, model).partial and 4 not in takeovers


def test_a_takeover_never_forgets_a_resting_pointer():
    detector, events = ScreenDetector(SETTINGS.detector), []
    for time_s, screen in screens(0, [28, 48], 55, fps=15):
        pointer(screen := screen.copy(), glide(time_s, (1, 20, 20), (2, 200, 150), (43, 200, 150), (44, 20, 20)))
        events += [(event, detector.chapter) for event in detector.push(screen, time_s)]
    assert [chapter for _, chapter in events] == [0, 2]
    np.testing.assert_allclose([event.pointer for event, _ in events], [(200, 150), (20, 20)], atol=4)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_reading_from_a_time_gives_the_frames_of_a_whole_reading(tmp_path, name):
    whole = [frame for frame in Video(write(tmp_path / name)) if frame.time_s >= 61.1]
    for plain, quick in zip(whole, Video(tmp_path / name, from_s=61.1), strict=True):
        assert plain.time_s == quick.time_s and np.array_equal(plain.picture.y, quick.picture.y)
