"""The natural detector's speed, and `watch` on a display and over hours: python benchmarks/live.py [--only ...]"""

import argparse
import resource
import statistics
import subprocess
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import scenes
from timing import PEGASUS, timed

import pegasus
from pegasus.vlm.interface import Part
from pegasus_train.evaluation.events_peer import peer_command
from pegasus_train.recorder.xserver import open_display, running

FILM_S, STREAM_S, PART_S = 120, 7200, 1200


def natural(options: argparse.Namespace) -> None:
    film = scenes.write(options.cache / "film-720.mp4", scenes.film, (1280, 720), 30, FILM_S)
    commands = {"pegasus detect --domain natural": [str(PEGASUS), "detect", str(film), "--domain", "natural"]}
    if options.peer_python:
        commands["PySceneDetect, adaptive"] = peer_command(options.peer_python, film, "detect-adaptive")
    for name, command in commands.items():
        print(f"{name}: {FILM_S / timed(*command).wall_s:.1f}x real time")


def screen(_: argparse.Namespace) -> None:
    """From the moment a line is sent to a terminal until its event is printed."""
    with TemporaryDirectory() as scratch, open_display(1280, 720, Path(scratch)) as display:
        (log := Path(scratch, "log")).touch()
        terminal = ["xterm", "-display", display.name, "-bc", "-fa", "mono", "-e", "tail", "-f", "-s", "0.01", str(log)]
        with running(terminal):
            time.sleep(2)
            with subprocess.Popen([PEGASUS, "watch", f"screen:{display.name}"], stdout=subprocess.PIPE) as watch:
                assert watch.stdout
                threading.Timer(2, log.write_text, ["ready\n"]).start()
                watch.stdout.readline()
                delays_s = []
                for index in range(15):
                    time.sleep(0.3 + index / 20)
                    began_s = time.perf_counter()
                    with log.open("a") as file:
                        file.write(f"line {index} of the output\n")
                    watch.stdout.readline()
                    delays_s.append(time.perf_counter() - began_s)
                watch.terminate()
    print(f"from a change to its event: median {statistics.median(delays_s):.2f} s, worst {max(delays_s):.2f} s")


class _Counter:
    """Stands in for the model, since only its calls are counted."""

    def generate(self, parts: Sequence[Part], max_tokens: int) -> str:
        return "something happened"


def hours(options: argparse.Namespace) -> None:
    video = scenes.write(options.cache / "stream.mp4", scenes.desktop, (640, 360), 5, STREAM_S)
    with TemporaryDirectory() as scratch:
        watch = pegasus.Watch(
            video,
            Path(scratch, "a.zarr"),
            settings=pegasus.Settings(embeddings=False),
            vlm=_Counter(),
            speed=options.speed,
        )
        delays_s, reported = [], 0
        for item in watch:
            if isinstance(item, pegasus.Event):
                delays_s.append(watch.video.time_s - item.end_s)
            if (watch.video.time_s + 10) // PART_S > reported:
                reported, peak_mb = reported + 1, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
                resident_mb = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6
                memory = f"{resident_mb:.0f} MB (peak {peak_mb:.0f})"
                delay = f"events {statistics.median(delays_s):.2f} s late, {watch.video.dropped_frames} frames dropped"
                print(f"{reported * PART_S // 60} min: {memory}, {delay}", flush=True)
                delays_s = []
    assert watch.narrator
    print(f"{watch.narrator.calls} narrations: {STREAM_S / watch.narrator.calls:.1f}x fewer than one a second")


def main() -> None:
    parts = {"natural": natural, "screen": screen, "hours": hours}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--peer-python", help="an interpreter that has PySceneDetect")
    parser.add_argument("--speed", type=float, default=20, help="at which the two hours are played")
    parser.add_argument("--cache", type=Path, default=Path(gettempdir(), "pegasus-benchmarks"))
    options = parser.parse_args()
    for name in options.only:
        parts[name](options)


if __name__ == "__main__":
    main()
