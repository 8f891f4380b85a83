"""Estimate a run's hours and bytes by encoding the opening of a few of its videos into a temporary folder."""

import random
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pegasus.batch.jobs import Job, plan_jobs
from pegasus.batch.pool import run_locally
from pegasus.batch.run import sort_out
from pegasus.batch.worker import Worker
from pegasus.locations import Where, locate
from pegasus.settings import Settings
from pegasus.store.totals import span
from pegasus.tokens.model import Model

SAMPLE_VIDEOS = 6
SAMPLE_S = 180.0


@dataclass(frozen=True)
class Estimate:
    videos: int
    already_done: int
    problems: list[str]  # found so far, without reading most of the videos
    sampled: int = 0
    video_s: float = 0.0
    work_s: float = 0.0
    store_bytes: float = 0.0

    def __str__(self) -> str:
        line = f"{self.videos:,} to encode, {self.already_done:,} already done"
        if not self.sampled:
            return line
        return (
            f"{line}. Estimated from {self.sampled}: {self.video_s / 3600:,.2f} hours of video, "
            f"{self.work_s / 3600:,.2f} hours ({span(self.work_s)}) on this machine, "
            f"{self.store_bytes / 1e6:,.1f} MB of stores"
        )


def estimate(
    inputs: Iterable[Where], out: Where, settings: Settings, model: Model, overwrite: bool, shard: tuple[int, int]
) -> Estimate:
    """Nothing is written to `out`. The sample is scaled up by the videos' sizes in bytes."""
    jobs, unlisted = plan_jobs(inputs, locate(out), shard)
    settled, sizes_bytes = sort_out(jobs, Worker(settings, model, overwrite=overwrite))
    problems = [outcome.error for outcome in [*unlisted, *settled] if outcome.error]
    counts = len(sizes_bytes), sum(outcome.status == "skipped" for outcome in settled)
    if not sizes_bytes:
        return Estimate(*counts, problems)
    chosen = random.Random(0).sample(list(sizes_bytes), min(max(SAMPLE_VIDEOS, model.threads), len(sizes_bytes)))
    _ = model.embedder.backbone  # loading is paid once, so it is kept out of the rate
    with TemporaryDirectory(prefix="pegasus-") as folder:
        sample = {Job(job.video, Path(folder, str(index)), ""): sizes_bytes[job] for index, job in enumerate(chosen)}
        shares: dict[Job, float] = {}
        started_s = time.monotonic()
        outcomes = list(
            run_locally(sample, Worker(settings, model, limit_s=SAMPLE_S), model.threads, shares.__setitem__)
        )
        work_s = time.monotonic() - started_s
        store_bytes = sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())
    problems += [outcome.error for outcome in outcomes if outcome.error]
    records = {outcome.job: outcome.record for outcome in outcomes if outcome.record}
    scale = sum(sizes_bytes.values()) / max(sum(sample[job] * shares[job] for job in records), 1)
    video_s = sum(record.duration_s for record in records.values())
    return Estimate(*counts, problems, len(records), video_s * scale, work_s * scale, store_bytes * scale)
