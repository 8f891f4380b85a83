"""The pixel layer."""

import cv2
import numpy as np
import pytest
from PIL import Image

import pegasus
from clips import screens, write_clip
from conftest import SAMPLES
from pegasus.video import Picture, Video
from pegasus.video.settled import SettledWriter, decode_settled


def test_the_settled_screen_comes_back_without_the_video(recording, cli, tmp_path):
    frames = {frame.time_s: frame.picture for frame in Video(SAMPLES / "web-table-7-fast-106.mp4")}
    for event in recording.events:
        for asked_s, source_s in ((event.before_s, event.before_s), (event.end_s, event.after_s)):
            assert cv2.PSNR(recording.reconstruct(asked_s), frames[source_s].rgb()) > 44
    assert cli("reconstruct", recording.path, "--at", 0, "-o", tmp_path / "é.png").exit_code == 0
    assert cv2.PSNR(np.asarray(Image.open(tmp_path / "é.png")), frames[0].rgb()) > 44


def test_times_beyond_the_first_key_picture(tmp_path):
    frames = list(screens(changes_s=range(2, 150, 2), seconds=150, fps=2, size=(96, 64)))
    recording = pegasus.encode(
        write_clip(tmp_path / "a.mp4", frames),
        tmp_path / "a.zarr",
        settings=pegasus.Settings(pixels=True, tokens=pegasus.TokenSettings(max_cells=1)),
    )
    assert len(recording.events) > 66
    for time_s, rgb in frames[2::12]:
        assert cv2.PSNR(recording.reconstruct(time_s), Picture.of(rgb).rgb()) > 30


def test_odd_sizes_and_colour_ranges_survive():
    planes = np.full((33, 51), 200, np.uint8), np.full((17, 26), 60, np.uint8), np.full((17, 26), 150, np.uint8)
    picture = Picture(*planes, "bt601", True)
    (back,) = decode_settled(SettledWriter().add([picture]).packets)
    assert cv2.PSNR(back.crop(picture.box).rgb(), picture.rgb()) > 44


def test_without_the_layer_or_outside_the_recording_it_says_so(recording, cli, tmp_path):
    bare = pegasus.encode(write_clip(tmp_path / "a.mp4"), tmp_path / "a.zarr")
    result = cli("reconstruct", bare.path, "--at", 1, "-o", tmp_path / "a.png")
    assert result.exit_code == 1 and "--pixels" in result.stderr and not (tmp_path / "a.png").exists()
    with pytest.raises(pegasus.StoreError, match="outside the recording"):
        recording.reconstruct(99)
