"""`pegasus watch`, on real files, pipes, sockets and displays."""

import io
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time

import av
import pytest

import pegasus
from clips import screens, write_clip
from conftest import needs
from pegasus.live.narration import Narrator
from pegasus.tokens.model import default_model
from pegasus.video import Picture
from pegasus_train.recorder.xserver import open_display, running
from videos import write_video

PEGASUS = [sys.executable, "-c", "from pegasus_cli.main import main; main()"]


def transport_stream(**scene):
    return write_video(
        io.BytesIO(), screens(fps=10, **scene), fps=10, format="mpegts", tune="zerolatency", g="5"
    ).getvalue()


def test_a_file_plays_at_its_own_pace_into_a_store(tmp_path):
    video, started_s = write_clip(tmp_path / "a.mp4", screens(seconds=5)), time.monotonic()
    assert default_model().heads  # loaded, so that it does not hold up the frames
    watch = pegasus.Watch(video, tmp_path / "a.zarr")
    arrivals = [(event, watch.video.time_s) for event in watch]
    assert time.monotonic() - started_s > 4.5
    # A busy machine may drop the frame in which a change first shows.
    slack_s = 1 if watch.video.dropped_frames else 1e-6
    expected_s = [event.start_s for event in pegasus.detect(video)]
    assert [event.start_s for event, _ in arrivals] == pytest.approx(expected_s, abs=slack_s)
    assert arrivals[0][1] < watch.video.time_s
    stored = pegasus.load(tmp_path / "a.zarr")
    assert [event.boxes for event in stored.events] == [event.boxes for event, _ in arrivals] and len(stored.sequence())
    with pytest.raises(pegasus.UsageError, match="--overwrite"):
        list(pegasus.Watch(video, tmp_path / "a.zarr"))


def test_a_pipe_that_runs_ahead_loses_nothing():
    data = transport_stream(seconds=30, changes_s=range(2, 30, 2))
    result = subprocess.run([*PEGASUS, "watch", "-", "--json"], input=data, capture_output=True, check=True)
    assert [json.loads(line)["start_s"] for line in result.stdout.splitlines()] == pytest.approx(range(2, 30, 2))
    assert b"0 frames dropped" in result.stderr


def test_a_pipe_that_stalls_loses_nothing(tmp_path):
    data = transport_stream(seconds=8, changes_s=(2, 5, 7))
    os.mkfifo(pipe := tmp_path / "pipe")

    def feed():
        with pipe.open("wb", buffering=0) as file:
            file.write(data[: len(data) // 3])
            time.sleep(4)
            file.write(data[len(data) // 3 :])

    threading.Thread(target=feed, daemon=True).start()
    first, second, third = (event.start_s for event in pegasus.Watch(pipe))
    assert first == pytest.approx(2) and third - second == pytest.approx(2)


def test_a_slow_reader_drops_frames_and_is_told(tmp_path):
    notices, started_s = [], time.monotonic()
    video = pegasus.Watch(write_clip(tmp_path / "a.mp4", screens(seconds=5, fps=25)), notice=notices.append).video
    for _ in video:
        time.sleep(0.4)  # every frame would take 50 s
    assert time.monotonic() - started_s < 15 and video.time_s > 3
    assert video.dropped_frames > 80 and "dropped" in notices[0]


def test_a_stream_that_drops_resumes():
    server, notices = socket.create_server(("127.0.0.1", 0)), []

    def serve():
        with server:
            for seed in range(2):
                data = transport_stream(seed=seed, seconds=3, changes_s=(1.5,))
                with server.accept()[0] as connection:
                    for part in range(30):
                        connection.sendall(data[len(data) * part // 30 : len(data) * (part + 1) // 30])
                        time.sleep(0.1)

    threading.Thread(target=serve, daemon=True).start()
    watch = pegasus.Watch(f"tcp://127.0.0.1:{server.getsockname()[1]}", reconnect_s=1.5, notice=notices.append)
    starts_s = [event.start_s for event in watch]
    # The button that the first part added is gone when the second begins.
    assert len(starts_s) == 3 and starts_s == sorted(starts_s) and starts_s[2] > 4
    assert ["dropped at" in notices[0], "is back" in notices[1], "dropped at" in notices[-1]] == [True] * 3


@needs("Xvfb", "xterm")
@pytest.mark.skipif("x11grab" not in av.formats_available, reason="needs PyAV with x11grab")
def test_a_change_on_a_real_display_arrives_while_watching(tmp_path):
    with open_display(640, 360, tmp_path) as display:
        watch = pegasus.Watch(f"screen:{display.name}")
        (timer := threading.Timer(30, watch.stop)).start()
        with running(["sh", "-c", f"sleep 1.5; exec xterm -display {display.name} -geometry 20x5+50+50 -e sleep 60"]):
            event = next(iter(watch))
        timer.cancel()
    assert event.boxes[0].x0 == pytest.approx(50, abs=8) and watch.video.time_s < 25


@pytest.mark.parametrize(("ending", "state"), [(signal.SIGKILL, "writing"), (signal.SIGTERM, "complete")])
def test_the_store_is_readable_however_watching_ends(tmp_path, ending, state):
    video, store = write_clip(tmp_path / "a.mp4", screens(seconds=120, changes_s=range(2, 120, 2))), tmp_path / "a.zarr"
    with subprocess.Popen([*PEGASUS, "watch", video, "-o", store, "--pixels"], stdout=subprocess.PIPE) as process:
        for _ in process.stdout:
            if (store / "zarr.json").exists() and len(pegasus.load(store).events) >= 2:
                process.send_signal(ending)
                break
        process.communicate()
    recording = pegasus.load(store)
    recording.verify()
    assert recording.record.state == state or (state == "complete" and "dropped" in recording.record.damage)
    assert len(recording.sequence()) > 64 and recording.reconstruct(recording.events[1].after_s).std() > 0


def test_bad_sources_are_named_without_their_secrets(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        port = closed.getsockname()[1]
    result = cli("watch", f"http://me:hunter2@127.0.0.1:{port}/live?token=hunter3")
    assert result.exit_code == 1 and f"127.0.0.1:{port}/live" in result.stderr and "hunter" not in result.stderr
    (tmp_path / "list.mp4").write_text(f"ffconcat version 1.0\nfile {write_clip(tmp_path / 'a.mp4').name}\n")
    assert cli("watch", tmp_path / "list.mp4").exit_code == cli("watch", tmp_path / "none.mp4").exit_code == 1
    assert cli("watch", tmp_path / "a.mp4", "--endpoint", "http://localhost").exit_code == 2


class Parrot:
    """Stands in for a model where only the calls matter."""

    def __init__(self):
        self.prompts, self.may_answer = [], threading.Event()

    def generate(self, parts, max_tokens):
        self.prompts.append(parts[-1])
        self.may_answer.wait(30)
        return f"scene {len(self.prompts)}"


def test_narration_is_coalesced_kept_alive_and_never_waited_for():
    parrot, picture = Parrot(), Picture.of(next(screens())[1])
    narrator, told = Narrator(parrot, default_model().embed_image, min_gap_s=6, max_gap_s=20), []
    for time_s in range(60):
        frame = pegasus.Frame(time_s, picture)
        told += narrator.push(frame, [pegasus.Event(time_s, time_s, (), frame, frame)] * (1 <= time_s <= 14))
        if time_s == 9:
            assert not told and narrator.calls == 1  # the model has been stuck since the first event
            parrot.may_answer.set()
        while parrot.may_answer.is_set() and narrator._background.busy:
            time.sleep(0.01)
    told += narrator.finish(frame)
    assert [(each.start_s, each.end_s, each.events) for each in told] == [
        (1, 1, 1),
        (2, 10, 9),
        (11, 14, 4),
        (36, 36, 0),
        (56, 56, 0),
    ]
    assert "scene 1" in parrot.prompts[1] and "scene" not in parrot.prompts[0]
