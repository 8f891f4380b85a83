"""Encode a video, or files and folders of them."""

import os
import sys
import time
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from pegasus.batch.cluster import run_on_ray
from pegasus.batch.jobs import Job, Outcome, plan_jobs
from pegasus.batch.pool import run_locally
from pegasus.batch.report import Report
from pegasus.batch.worker import STALL_S, Worker, failure
from pegasus.boundaries import BoundaryDetector
from pegasus.errors import StoreError
from pegasus.locations import Where, is_local, locate, size_and_time
from pegasus.recording import Recording
from pegasus.settings import Settings
from pegasus.store.format import SUFFIX
from pegasus.store.index import is_store
from pegasus.store.placing import work_folder
from pegasus.tokens.model import Model, default_model

REMOTE_CHECKS_AT_ONCE = 32


def encode(
    video: Where,
    store: Where,
    *,
    settings: Settings | None = None,
    model: Model | None = None,
    detector: BoundaryDetector | None = None,
    overwrite: bool = False,
) -> Recording:
    """Encode one video, unless `store` already holds it. Check the result's `partial` for damage."""
    # Scanning here, and not in a child process, spares each call that process's start.
    worker = Worker(
        settings or Settings(), model or default_model(), overwrite=overwrite, detector=detector, isolate=False
    )
    job = Job(locate(video), locate(store), locate(store).name)
    worker.encode(job, worker.model.threads)
    return Recording(job.store)


def recording_of(source: Where | Recording, scratch: Path, **encoding: Any) -> Recording:
    """A store is opened. A video is encoded into the folder `scratch`."""
    if isinstance(source, Recording):
        return source
    place = locate(source)
    return Recording(place) if is_store(place) else encode(place, scratch / (place.name + SUFFIX), **encoding)


def encode_many(
    inputs: Where | Iterable[Where],
    out: Where,
    *,
    settings: Settings | None = None,
    model: Model | None = None,
    overwrite: bool = False,
    shard: tuple[int, int] = (0, 1),
    ray_address: str | None = None,
    stall_s: float = STALL_S,
    progress: bool = False,
) -> Report:
    """Encode files and folders into the folder `out`, skipping what is done. A bad file never stops the others.

    With `progress`, a bar and each problem are written to stderr.
    """
    started_s, folder = time.monotonic(), locate(out)
    jobs, unlisted = plan_jobs([inputs] if isinstance(inputs, str | os.PathLike) else inputs, folder, shard)
    worker = Worker(settings or Settings(), model or default_model(), overwrite=overwrite, stall_s=stall_s)
    settled, sizes_bytes = sort_out(jobs, worker)
    report = Report()
    try:
        with closing(_run([*unlisted, *settled], sizes_bytes, worker, ray_address, progress)) as outcomes:
            for outcome in outcomes:
                report.outcomes.append(outcome)
                if progress and outcome.problem:
                    tqdm.write(outcome.problem, sys.stderr)
    except BaseException:
        with suppress(OSError):
            report.save(folder, shard)
        raise
    report.elapsed_s = time.monotonic() - started_s
    try:
        report.save(folder, shard)
    except OSError as error:
        raise StoreError(
            f"{folder}: the index and failures cannot be written: {error.strerror or error}. {report}"
        ) from error
    return report


def sort_out(jobs: list[Job], worker: Worker) -> tuple[list[Outcome], dict[Job, int]]:
    """The outcomes that are known without any work, and the size in bytes of each video that needs some."""

    def look(job: Job) -> Outcome | int:
        try:
            # What a killed run left is cleared under the store's lock, by the worker.
            if not work_folder(job.store).exists() and (record := worker.resume.finished(job)):
                return Outcome(job, "skipped", record)
            return size_and_time(job.video)[0]
        except Exception as error:
            return failure(job, error)

    with ThreadPoolExecutor(REMOTE_CHECKS_AT_ONCE) as pool:
        local = all(is_local(job.video) and is_local(job.store) for job in jobs)
        seen = dict(zip(jobs, map(look, jobs) if local else pool.map(look, jobs), strict=True))
    outcomes = [each for each in seen.values() if isinstance(each, Outcome)]
    return outcomes, {job: size_bytes for job, size_bytes in seen.items() if isinstance(size_bytes, int)}


def _run(
    settled: list[Outcome], sizes_bytes: dict[Job, int], worker: Worker, ray_address: str | None, progress: bool
) -> Generator[Outcome]:
    yield from settled
    if not sizes_bytes:
        return
    shown_bytes: dict[Job, int] = {}
    with tqdm(
        total=sum(sizes_bytes.values()), unit="B", unit_scale=True, leave=False, disable=None if progress else True
    ) as bar:

        def show(job: Job, share: float) -> None:
            before, shown_bytes[job] = shown_bytes.get(job, 0), round(share * sizes_bytes[job])
            bar.update(shown_bytes[job] - before)

        outcomes = (
            run_on_ray(sizes_bytes, worker, ray_address)
            if ray_address
            else run_locally(sizes_bytes, worker, worker.model.threads, show)
        )
        with closing(outcomes):
            for count, outcome in enumerate(outcomes, 1):
                bar.set_description(f"{count}/{len(sizes_bytes)} videos", refresh=False)
                show(outcome.job, 1)
                yield outcome
