"""The reader, on the kinds of file that break readers."""

import itertools
import subprocess
import sys
import threading
import time
import tracemalloc
from types import SimpleNamespace

import av
import numpy as np
import pytest

import pegasus
from pegasus.errors import VideoError
from pegasus.video import Picture, Video
from pegasus.video.sampling import pictures_at, shown_at
from videos import SHARED, fill, film, flat, page, write, write_video

RED, GREEN, BLUE = (200, 30, 30), (30, 200, 30), (30, 30, 200)


def counter(time_s):
    image = page(size=(322, 182))
    write(image, f"{time_s:.1f}", 250, 170)
    return image


def step_at(change_s):
    return lambda time_s: flat(200 if time_s >= change_s else 50, (128, 96))


def times_s(path, **options):
    return [frame.time_s for frame in Video(path, **{"skip_idle": False} | options)]


def colour_at(frame, x=8, y=8):
    return frame.picture.rgb()[y, x].astype(int)


def remux(source, target, shift_s=0.0, format=None):
    with av.open(str(source)) as reader, av.open(str(target), "w", format=format) as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for packet in reader.demux(video=0):
            if packet.size:
                shift = round(shift_s / packet.time_base)
                packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                writer.mux(packet)
    return target


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Twelve seconds with B-frames and a keyframe every two."""
    return write_video(tmp_path_factory.mktemp("clip") / "clip.mp4", film(counter, 12), g="60")


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_variable_rate_keeps_its_times(tmp_path, suffix):
    expected = [index / 30 for index in range(60)] + list(range(2, 10))
    path = write_video(tmp_path / f"a.{suffix}", ((time_s, step_at(6)(time_s)) for time_s in expected))
    video = Video(path, skip_idle=False)
    assert [frame.time_s for frame in video] == pytest.approx(expected, abs=1e-3)
    assert 9 < video.duration_s <= 10 and video.damage is None
    assert [(event.start_s, event.end_s) for event in pegasus.detect(path)] == [(6, 6)]


def test_frames_far_apart_keep_their_own_pictures(tmp_path):
    frames = [(7.6 * index, flat(colour)) for index, colour in enumerate((RED, GREEN, BLUE))]
    for frame, (time_s, rgb) in zip(Video(write_video(tmp_path / "a.mp4", frames)), frames, strict=True):
        assert frame.time_s == pytest.approx(time_s)
        assert colour_at(frame) == pytest.approx(rgb[0, 0], abs=4)


def test_a_stream_with_no_duration_is_read_to_its_end(tmp_path):
    with (tmp_path / "a.webm").open("wb") as file:
        write_video(SimpleNamespace(write=file.write), film(step_at(1), 2), codec="libvpx-vp9", format="webm")
    video = Video(tmp_path / "a.webm", skip_idle=False)
    assert len(list(video)) == 60
    assert video.claimed_duration_s is None and video.duration_s == pytest.approx(2, abs=0.04)


def test_an_edit_list_hides_its_frames(clip, tmp_path):
    video = Video(remux(clip, tmp_path / "a.mp4", shift_s=-0.5), skip_idle=False)
    assert [frame.time_s for frame in video] == pytest.approx(np.arange(345) / 30, abs=2e-3)
    assert video.damage is None


@pytest.mark.parametrize("suffix", ["ts", "mkv", "mp4"])
def test_time_starts_at_the_first_frame(clip, tmp_path, suffix):
    video = Video(remux(clip, tmp_path / f"a.{suffix}", shift_s=100), skip_idle=False)
    assert [frame.time_s for frame in video] == pytest.approx(np.arange(360) / 30, abs=2e-3)
    assert video.damage is None


def test_a_raw_stream_takes_times_from_its_rate_and_loses_no_frame(tmp_path):
    path = write_video(tmp_path / "a.h264", film(counter, 2, fps=25), fps=25, format="h264")
    assert times_s(path) == pytest.approx(np.arange(50) / 25, abs=1e-3)


def test_joined_clips_do_not_drift(tmp_path):
    part = write_video(tmp_path / "part.ts", film(step_at(0.5), 1, fps=25), fps=25).read_bytes()
    (tmp_path / "a.ts").write_bytes(part * 50)
    assert times_s(tmp_path / "a.ts") == pytest.approx(np.arange(1250) / 25, abs=1e-3)


@pytest.mark.parametrize(
    ("degrees", "size", "corner"), [(90, (32, 64), (4, 60)), (-90, (32, 64), (28, 4)), (180, (64, 32), (60, 28))]
)
def test_rotation_is_applied(tmp_path, degrees, size, corner):
    image = flat(20, (64, 32))
    fill(image, (0, 0, 12, 12), RED)
    path = tmp_path / "a.mp4"
    write_video(path, film(lambda _: image, 5), g="60", prepare=lambda _, stream: stream.set_display_rotation(degrees))
    for frame in Video(path, threads=2):
        assert frame.picture.box[2:] == size
        assert colour_at(frame, *corner) == pytest.approx(RED, abs=12)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_change_of_size_is_scaled_and_recorded(tmp_path, threads):
    parts = [
        write_video(tmp_path / "part.ts", [(index / 30, flat(colour, size)) for index in range(90)]).read_bytes()
        for colour, size in ((RED, (320, 240)), (BLUE, (640, 360)))
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    video = Video(tmp_path / "a.ts", threads=threads, skip_idle=False)
    frames = list(video)
    assert len(frames) == 180 and {frame.picture.box[2:] for frame in frames} == {(320, 240)}
    assert colour_at(frames[-1], 310, 230) == pytest.approx(BLUE, abs=4)
    assert video.size_changes_s == pytest.approx([3], abs=0.01)


@pytest.mark.parametrize(
    ("codec", "pix_fmt", "suffix"),
    [
        ("libx265", "yuv420p10le", "mp4"),
        ("libsvtav1", "yuv420p", "mkv"),
        ("libvpx-vp9", "yuv420p", "webm"),
        ("libx264", "yuv444p", "mp4"),
        ("mjpeg", "yuvj422p", "avi"),
        ("png", "rgb24", "mov"),
    ],
)
def test_every_format_gives_the_same_colours_and_events(tmp_path, codec, pix_fmt, suffix):
    def draw(time_s):
        image = flat(GREEN, (192, 128))
        fill(image, (64, 48, 128, 80), RED if time_s >= 0.5 else GREEN)
        return image

    path = write_video(tmp_path / f"a.{suffix}", film(draw, 1, fps=10), fps=10, codec=codec, pix_fmt=pix_fmt)
    (event,) = pegasus.detect(path)
    assert event.start_s == pytest.approx(0.5)
    assert event.boxes[0] == pytest.approx((64, 48, 128, 80), abs=6)
    assert colour_at(event.before, 96, 64) == pytest.approx(GREEN, abs=6)
    assert colour_at(event.after, 96, 64) == pytest.approx(RED, abs=6)


@pytest.mark.parametrize("threads", [1, 3])
def test_damage_in_the_middle_loses_only_a_part(clip, tmp_path, threads):
    path = remux(clip, tmp_path / "a.mkv")
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 2048] = bytes(2048)
    path.write_bytes(data)
    video = Video(path, threads=threads)
    assert list(video)[-1].time_s > 11.9
    assert video.damage.startswith("damaged data near") and 3 < float(video.damage.split()[-2]) < 9


def test_a_file_that_was_cut_off_says_where(clip, tmp_path):
    path = remux(clip, tmp_path / "a.mkv")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    video = Video(path)
    assert 5 < list(video)[-1].time_s < 9
    assert video.damage.startswith("cut off at") and video.damage.endswith("of 12.0 s")


def write_audio(path, cover=False):
    with av.open(str(path), "w", format="mp4") as container:
        stream = container.add_stream("aac", rate=8000, layout="mono")
        if cover:
            art = container.add_stream("png", width=64, height=48, pix_fmt="rgb24")
            art.disposition = av.stream.Disposition.attached_pic
            container.mux([*art.encode(av.VideoFrame.from_ndarray(flat(RED), "rgb24")), *art.encode()])
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        sound.sample_rate, sound.pts = 8000, 0
        container.mux([*stream.encode(sound), *stream.encode()])


def write_wide(path):
    write_video(path, [(0, flat(RED, (16400, 16)))], codec="png", pix_fmt="rgb24", format="mov")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path, clip: None, "no such file"),
        (lambda path, clip: path.mkdir(), "not a file"),
        (lambda path, clip: path.touch(), "empty"),
        (lambda path, clip: path.write_text("words " * 99), "not a video"),
        (lambda path, clip: path.write_bytes(clip.read_bytes()[:9000]), "cut off"),
        (lambda path, clip: write_audio(path), "no video stream"),
        (lambda path, clip: write_audio(path, cover=True), "no video stream"),
        (lambda path, clip: write_wide(path), "16400x16 exceed"),
    ],
)
def test_bad_input_is_one_error_that_names_the_file(clip, tmp_path, make, cause):
    make(tmp_path / "bad.mp4", clip)
    with pytest.raises(VideoError, match=rf"bad\.mp4: .*{cause}"):
        list(Video(tmp_path / "bad.mp4"))


def test_a_file_in_which_nothing_decodes_is_an_error(clip, tmp_path):
    data = bytearray(clip.read_bytes())
    start, end = data.index(b"mdat") + 4, data.rindex(b"moov") - 4
    data[start:end] = bytes(end - start)
    (tmp_path / "a.mp4").write_bytes(data)
    with pytest.raises(VideoError, match=r"a\.mp4: no frame could be decoded"):
        list(Video(tmp_path / "a.mp4"))


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:12\n#EXTINF:12,\nother.ts\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.parametrize("name", ["a.mp4", "a.m3u8"])
def test_a_playlist_does_not_read_the_file_that_it_names(clip, tmp_path, playlist, name):
    remux(clip, tmp_path / "other.ts")
    (tmp_path / name).write_text(playlist)
    with pytest.raises(VideoError, match="not a video"):
        list(Video(tmp_path / name))


def test_odd_names_and_metadata_are_no_obstacle(tmp_path):
    path = tmp_path / "ééé 录屏: 100%d.mkv"
    with path.open("wb") as file:
        frames = film(counter, 1)
        write_video(
            file, frames, format="matroska", prepare=lambda container, _: container.metadata.update(title="QQQQ")
        )
    assert b"QQQQ" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"QQQQ", b"\xe9\xff\xfe\x80"))
    assert len(times_s(path)) == 30


def test_one_frame_is_a_video_with_no_events(tmp_path):
    path = write_video(tmp_path / "a.mp4", [(0, page())])
    assert times_s(path) == [0] and not list(pegasus.detect(path))


@pytest.mark.parametrize(
    ("codec", "options"),
    [
        ("libx264", {"g": "60"}),
        ("libx264", {"g": "60", "crf": "40", "bf": "0"}),
        ("libx264", {"x264-params": "keyint=60:open-gop=1"}),
        ("libx264", {"g": "9999"}),
        ("libx265", {"g": "60"}),
        ("libvpx-vp9", {"g": "60"}),
    ],
)
def test_threads_give_the_pixels_of_plain_decoding(tmp_path, codec, options):
    path = write_video(tmp_path / "a.mkv", film(counter, 10), codec=codec, **options)
    with av.open(str(path)) as container:
        plain = {round(frame.time, 3): frame.to_ndarray().ravel() for frame in container.decode(video=0)}
    seen = {}
    for threads, skip_idle in itertools.product((1, 2, 5), (False, True)):
        for frame in Video(path, threads=threads, skip_idle=skip_idle):
            if not frame.time_s:
                time.sleep(0.05)  # lets the other threads run ahead, and so hold patches
            pixels = np.concatenate([plane.ravel() for plane in frame.picture.planes])
            assert np.array_equal(pixels, plain[round(frame.time_s, 3)])
            seen.setdefault((threads, skip_idle), []).append(round(frame.time_s, 3))
    assert seen[1, False] == seen[2, False] == seen[5, False] == list(plain)
    assert seen[1, True] == seen[2, True] == seen[5, True]


def test_idle_frames_are_skipped_but_never_for_long(clip):
    kept_s = times_s(clip, skip_idle=True)
    assert len(kept_s) < 270 and max(np.diff(kept_s)) < 0.35 and kept_s[-1] == pytest.approx(359 / 30, abs=1e-3)


def test_an_idle_reader_holds_little_and_leaves_no_thread(clip, tmp_path):
    (tmp_path / "a.ts").write_bytes(remux(clip, tmp_path / "part.ts").read_bytes() * 40)
    tracemalloc.start()
    frames = iter(Video(tmp_path / "a.ts", threads=2))
    next(frames)
    time.sleep(0.5)
    held_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    frames.close()
    assert held_bytes < 20e6
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("pegasus-decode")]


def test_an_abandoned_reader_lets_the_program_end(clip):
    code = "import sys; from pegasus.video import Video; frames = iter(Video(sys.argv[1], threads=2)); next(frames)"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules", clip], check=True, timeout=30)


def test_pictures_convert_to_and_from_rgb():
    assert np.asarray(Picture.of(flat(RED, (33, 17)))) == pytest.approx(flat(RED, (33, 17)).astype(int), abs=2)
    with pytest.raises(ValueError, match="uint8 RGB"):
        Picture.of(np.zeros((4, 4)))


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the shared recordings")
@pytest.mark.parametrize(
    ("name", "size", "duration_s"),
    [
        ("chrome-mediarecorder-noduration.webm", (410, 730), 8.0),
        ("gnome-emacs-oddwidth.webm", (967, 576), 39.3),
        ("android-scrcpy-search.mp4", (472, 1024), 22.85),
    ],
)
def test_other_peoples_recordings_are_read_whole(name, size, duration_s):
    video = Video(SHARED / "public" / "screen" / name)
    assert {frame.picture.box[2:] for frame in video} == {size}
    assert video.duration_s == pytest.approx(duration_s, abs=0.1) and video.damage is None


@pytest.mark.parametrize(("name", "parts"), [("a.mp4", 1), ("a.mkv", 1), ("a.ts", 1), ("a.ts", 2)])
def test_pictures_at_a_few_times_are_those_of_a_whole_reading(tmp_path, name, parts):
    video = write_video(tmp_path / name, film(counter, 50, fps=10), fps=10, g="20")
    video.write_bytes(video.read_bytes() * parts)  # a second part restarts the clock
    wanted_s = [0.05, 29.95, 30.0, 49.9, 77.7, 500]
    for (_, quick), (_, plain) in zip(pictures_at(video, wanted_s), shown_at(Video(video), wanted_s), strict=True):
        np.testing.assert_array_equal(quick.y, plain.y)
    assert len(list(Video(video, threads=1, only_at_s=[20]))) < 150 + 600 * (parts - 1)
