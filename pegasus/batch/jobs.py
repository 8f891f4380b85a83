"""From the inputs that a user names to a list of jobs, and what became of each."""

import os
import re
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pegasus.errors import UsageError
from pegasus.locations import Where, is_local, locate, walk
from pegasus.store.format import SUFFIX, Record
from pegasus.store.index import find_stores, is_store

VIDEO_NAME = re.compile(
    r".*\.(mp4|m4v|mov|qt|mkv|webm|avi|wmv|asf|flv|f4v|ts|mts|m2ts|mpe?g|ogv|3gp|gif|ivf|nut|mxf|y4m|h?264|h265|hevc)",
    re.IGNORECASE | re.DOTALL,
)


@dataclass(frozen=True)
class Job:
    video: Path
    store: Path
    name: str  # the store's path within the output folder


@dataclass(frozen=True)
class Outcome:
    job: Job
    status: Literal["encoded", "skipped", "failed"]
    record: Record | None = None
    error: str | None = None

    @property
    def problem(self) -> str | None:
        """One line, if the video failed or only a part of it could be encoded."""
        if self.record and self.record.state == "partial" and not self.error:
            return f"{self.job.video}: only a part was encoded: {self.record.damage}"
        return self.error


def plan_jobs(inputs: Iterable[Where], out: Path, shard: tuple[int, int] = (0, 1)) -> tuple[list[Job], list[Outcome]]:
    """This shard's jobs, and a failure for each folder that cannot be listed."""
    in_shard = _shard_test(shard)
    if is_local(out) and out.exists() and not out.is_dir():
        raise UsageError(f"{out}: the output must be a folder")
    jobs: dict[str, Job] = {}
    failures: list[Outcome] = []

    def unreadable(folder: Path, error: OSError) -> None:
        failures.append(Outcome(Job(folder, out, ""), "failed", error=f"{folder}: cannot be listed: {error.strerror}"))

    roots = [locate(each) for each in inputs]
    for root in roots:
        videos = [(name, root / name) for name in videos_in(root, unreadable)] if root.is_dir() else [(root.name, root)]
        for name, video in videos:
            job = jobs.setdefault(name, Job(video, out / (name + SUFFIX), name + SUFFIX))
            if job.video is not video and _resolved(job.video) != _resolved(video):
                raise UsageError(f"{job.video} and {video} would both be written to {job.store}")
    if not jobs and not failures:
        raise UsageError(f"no videos in {', '.join(map(str, roots))}")
    return [job for name, job in jobs.items() if in_shard(name)], failures


def split_inputs(inputs: Iterable[Where], shard: tuple[int, int] = (0, 1)) -> tuple[list[Path], list[Job]]:
    """The inputs that are videos or hold any, and a job for each of this shard's stores among the others."""
    videos, jobs, in_shard = [], dict[str, Job](), _shard_test(shard)
    for place in map(locate, inputs):
        holds_stores = is_store(place) or (place.is_dir() and not videos_in(place, lambda *_: None))
        root, names = find_stores(place) if holds_stores else (place, [])
        videos += [] if names else [place]
        for name in names:
            job = jobs.setdefault(name, Job(root / name, root / name, name))
            if _resolved(job.store) != _resolved(root / name):
                raise UsageError(f"{job.store} and {root / name} have the same name, so their results would collide")
    return videos, [job for name, job in jobs.items() if in_shard(name.removesuffix(SUFFIX))]


def _shard_test(shard: tuple[int, int]) -> Callable[[str], bool]:
    index, count = shard
    if not 0 <= index < count:
        raise UsageError(f"shard {index}/{count} does not exist: shards count from 0 to N-1")
    return lambda name: zlib.crc32(os.fsencode(name)) % count == index


def videos_in(folder: Path, unreadable: Callable[[Path, OSError], None]) -> list[str]:
    """The videos under a folder, as relative paths. Hidden files, such as macOS's `._` companions, are left out."""
    entries = walk(folder, lambda name: not name.endswith(SUFFIX), unreadable)
    return [name for name, is_folder in entries if not is_folder and VIDEO_NAME.fullmatch(name)]


def _resolved(video: Path) -> str:
    return os.path.realpath(video) if is_local(video) else str(video)
