"""Time `pegasus detect` as a whole process, beside plain PyAV decoding and PySceneDetect's content detector.

    python benchmarks/detect.py RECORDINGS_DIR [--peer-python PYTHON] [--repeats N]

Run it on a quiet machine. Besides the folder's own videos it times three copies of the opening of the largest: one
with no frame that can be skipped, one at 4K and one at 120 fps.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path

import av
import click

from pegasus_train.evaluation.events_peer import INSTALL_HINT, has_peer, peer_command

DETECT = "from pegasus_cli.main import main; main()"
# Frame threading is PyAV's fastest setting, and is not its default.
PLAIN_DECODING = """
import sys, av
with av.open(sys.argv[1]) as container:
    container.streams.video[0].codec_context.thread_type = "AUTO"
    for frame in container.decode(video=0):
        pass
"""
# For each copy: its length in seconds, its height if it is scaled, how often each frame is shown, and its B-frames.
COPIES = {"no B-frames": (60, None, 1, 0), "4K": (15, 2160, 1, 3), "120 fps": (15, None, 4, 3)}


def write_copy(source: Path, target: Path, seconds: float, height: int | None, repeats: int, b_frames: int) -> Path:
    with av.open(str(source)) as reader, av.open(str(target), "w") as writer:
        original = reader.streams.video[0].codec_context
        rate = round(float(reader.streams.video[0].guessed_rate or 30)) * repeats
        stream = writer.add_stream("libx264", rate=rate, options={"preset": "veryfast", "bf": str(b_frames)})
        codec = stream.codec_context
        codec.height, codec.thread_type = height or original.height, "AUTO"
        codec.width = round(original.width * codec.height / original.height / 2) * 2
        for index, frame in zip(range(0, round(seconds * rate), repeats), reader.decode(video=0), strict=False):
            frame = frame.reformat(codec.width, codec.height, "yuv420p")
            for pts in range(index, index + repeats):
                frame.pts, frame.time_base = pts, Fraction(1, rate)
                frame.pict_type = av.video.frame.PictureType.NONE
                writer.mux(stream.encode(frame))
        writer.mux(stream.encode())
    return target


def time_s(command: list[str]) -> tuple[float, float]:
    """Wall-clock and processor seconds."""
    before, start_s = os.times(), time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start_s, sum(os.times()[2:4]) - sum(before[2:4])


def table_row(name: str, videos: list[Path], peer_python: str | None, repeats: int) -> str:
    """Times are totals over the videos. The programs take turns, so that a passing load falls on all of them."""
    totals_s = [[0.0, 0.0] for _ in range(3)]
    for video in videos:
        commands = [
            [sys.executable, "-c", DETECT, "detect", str(video)],
            [sys.executable, "-c", PLAIN_DECODING, str(video)],
        ]
        commands += [peer_command(peer_python, video, "detect-content")] if peer_python else []
        rounds = [[time_s(command) for command in commands] for _ in range(repeats)]
        for total_s, runs in zip(totals_s, zip(*rounds, strict=True), strict=False):
            for column, values in enumerate(zip(*runs, strict=True)):
                total_s[column] += statistics.median(values)
    cells = [f"{wall_s:.1f} s ({cpu_s:.1f})" if wall_s else "not run" for wall_s, cpu_s in totals_s]
    ours_s, plain_s, peer_s = (wall_s for wall_s, _ in totals_s)
    ratios = [f"{ours_s / plain_s:.2f}", f"{peer_s / ours_s:.1f}" if peer_s else "not run"]
    return f"| {' | '.join([name, *cells, *ratios])} |"


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--peer-python", default=sys.executable, help="A Python that has PySceneDetect.")
@click.option("--repeats", type=click.IntRange(1), default=1, help="Report the median of this many runs.")
def main(folder: Path, peer_python: str, repeats: int) -> None:
    if not (videos := sorted(folder.glob("*.mp4"))):
        raise click.UsageError(f"{folder}: no .mp4 files")
    if not (peer := peer_python if has_peer(peer_python) else None):
        click.echo(INSTALL_HINT, err=True)
    time_s([sys.executable, "-c", "import pegasus_cli.main, pegasus.boundaries"])  # warms the file cache
    click.echo(f"Wall-clock time, with processor seconds in brackets, on {os.process_cpu_count()} cores.\n")
    click.echo("| Video | Pegasus | Plain decoding | PySceneDetect | Pegasus / plain | PySceneDetect / Pegasus |")
    click.echo("|---|---|---|---|---|---|")
    click.echo(table_row(f"{folder.name} ({len(videos)} files)", videos, peer, repeats))
    source = max(videos, key=lambda video: video.stat().st_size)
    with tempfile.TemporaryDirectory() as scratch:
        for name, recipe in COPIES.items():
            copy = write_copy(source, Path(scratch, "copy.mp4"), *recipe)
            click.echo(table_row(f"{name}, {recipe[0]} s", [copy], peer, repeats))


if __name__ == "__main__":
    main()
