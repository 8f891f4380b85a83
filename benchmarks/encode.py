"""Time `pegasus encode` beside its peers, as whole processes: python benchmarks/encode.py RECORDINGS

It uses a GPU if there is one. The scripted inputs are made once and kept in --cache.
"""

import argparse
import shutil
import sys
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from tempfile import gettempdir

import av
import scenes
from timing import PEGASUS, Run, timed

import pegasus
from pegasus.batch.jobs import plan_jobs
from pegasus.tokens.model import SHIPPED_HEADS
from pegasus.tokens.model_files import DEFAULT_MODEL

FULL_HD = (1920, 1080)
PAPER_CLIP_S = 120
PAPER_RECIPE = (
    """[detector]\nscore = "paper"\n[tokens]\ncell_px = 224\nregion_px = [224]\nkeyframe_px = 224\nreuse = false\n"""
)
FROM_PYTHON = "import sys, pegasus as p; p.encode_many(*sys.argv[1:3], model=p.Model(sys.argv[3], heads=sys.argv[4]))"


class Bench:
    def __init__(self, recordings: Path, cache: Path, stand_in: Path | None = None) -> None:
        self._recordings, self._cache, self._out = recordings, cache, cache / "out"
        self._model = stand_in or DEFAULT_MODEL
        self._heads = stand_in / SHIPPED_HEADS.name if stand_in else SHIPPED_HEADS
        self._peer_model = f"{'local-dir' if stand_in else 'hf-hub'}:{self._model}"
        cache.mkdir(parents=True, exist_ok=True)

    def _run(self, *command: str | Path) -> Run:
        shutil.rmtree(self._out, ignore_errors=True)
        return timed(*command)

    def _encode(self, source: Path, *options: str | Path) -> Run:
        return self._run(
            PEGASUS, "encode", source, "-o", self._out, "--model", self._model, "--heads", self._heads, *options
        )

    def _beside_one_fps(self, name: str, source: Path, from_python: bool = False) -> None:
        videos = [job.video for job in plan_jobs([source], self._out)[0]]
        peer = self._run(sys.executable, Path(__file__).with_name("one_fps.py"), self._peer_model, self._out, *videos)
        _print_ratio(name, self._encode(source), peer)
        if from_python:
            ours = self._run(sys.executable, "-c", FROM_PYTHON, source, self._out, self._model, self._heads)
            _print_ratio(f"{name}, from Python", ours, peer)

    def recordings(self) -> None:
        self._beside_one_fps("recordings", self._recordings, from_python=True)

    def paper(self) -> None:
        clip, recipe = self._cache / "opening.mkv", self._cache / "paper.toml"
        _copy(plan_jobs([self._recordings], self._out)[0][0].video, clip, PAPER_CLIP_S)
        recipe.write_text(PAPER_RECIPE)
        peer = self._encode(clip, "--settings", recipe, "--precision", "fp32", "--heads", "none")
        _print_ratio(f"{PAPER_CLIP_S} s of a recording; the peer is the paper's recipe", self._encode(clip), peer)

    def shapes(self) -> None:
        for name, source in self._shapes().items():
            self._beside_one_fps(name, source, from_python=name == "10 s clip")

    def _shapes(self) -> dict[str, Path]:
        for index in range(200):
            scenes.write(self._cache / "clips" / f"{index}.mp4", scenes.desktop, (1280, 720), 30, 3, index)
        return {
            "10 s clip": scenes.write(self._cache / "short.mp4", scenes.desktop, FULL_HD, 30, 10),
            "200 clips of 3 s": self._cache / "clips",
            "4K, 2 min": scenes.write(self._cache / "4k.mp4", scenes.desktop, (3840, 2160), 30, 120),
            "120 fps, 2 min": scenes.write(self._cache / "120.mp4", scenes.desktop, FULL_HD, 120, 120),
            "portrait, 2 min": scenes.write(self._cache / "portrait.mp4", scenes.desktop, FULL_HD[::-1], 30, 120),
            "constant scrolling, 2 min": scenes.write(self._cache / "scroll.mp4", scenes.scrolling, FULL_HD, 30, 120),
            "full-screen video, 2 min": scenes.write(self._cache / "film.mp4", scenes.film, FULL_HD, 30, 120),
        }

    def _long(self) -> list[Path]:
        """Twelve minutes hold more images than the encoder remembers, so repeating them saves it nothing."""
        short, long = (
            scenes.write(self._cache / "12min.mp4", scenes.desktop, FULL_HD, 30, 720),
            self._cache / "120min.mp4",
        )
        if not long.exists():
            _copy(short, long, 720, repeats=10)
        return [short, long]

    def long(self) -> None:
        """The two-hour store stays in the cache, for benchmarks/reading.py."""
        for video in self._long():
            run = self._encode(video)
            counts = pegasus.load(self._out / f"{video.name}.zarr").record.counts
            print(f"{video.stem}: {run.wall_s:.1f} s, peak {run.peak_mb:.0f} MB, {counts}", flush=True)
        shutil.rmtree(self._cache / "long", ignore_errors=True)
        self._out.rename(self._cache / "long")

    def inputs(self) -> None:
        """Only make the scripted videos."""
        self._shapes()
        self._long()


def _copy(video: Path, copy: Path, seconds: float, repeats: int = 1) -> None:
    """The opening of a constant-rate video, without encoding it again."""
    with av.open(str(video)) as source, av.open(str(copy), "w") as target:
        original = source.streams.video[0]
        stream, ticks = target.add_stream_from_template(original), round(seconds / (original.time_base or 1))
        for repeat in range(repeats):
            source.seek(0)
            for packet in islice(source.demux(original), round(seconds * (original.guessed_rate or 30))):
                if packet.pts is not None and packet.dts is not None:
                    packet.stream, packet.pts, packet.dts = (
                        stream,
                        packet.pts + repeat * ticks,
                        packet.dts + repeat * ticks,
                    )
                    target.mux(packet)


def _print_ratio(name: str, ours: Run, peer: Run) -> None:
    print(f"| {name} | {ours.wall_s:.1f} s | {peer.wall_s:.1f} s | {peer.wall_s / ours.wall_s:.1f}x |", flush=True)


def main() -> None:
    parts = ["recordings", "paper", "shapes", "long"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, help="a folder of real screen recordings")
    parser.add_argument("--only", nargs="+", choices=[*parts, "inputs"], default=parts)
    parser.add_argument("--cache", type=Path, default=Path(gettempdir(), "pegasus-benchmarks"))
    parser.add_argument("--stand-in", type=Path, help="a folder from stand_in.py, where SigLIP cannot be downloaded")
    options = parser.parse_args()
    bench = Bench(options.recordings, options.cache, options.stand_in)
    print("| Input | Pegasus | Peer | Ratio |\n|---|---|---|---|")
    for part in options.only:
        run: Callable[[], None] = getattr(bench, part)
        run()


if __name__ == "__main__":
    main()
