"""Run jobs on this machine."""

from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial

from pegasus.batch.jobs import Job, Outcome
from pegasus.batch.worker import Worker

type Progress = Callable[[Job, float], None]


def run_locally(sizes_bytes: dict[Job, int], worker: Worker, cores: int, progress: Progress) -> Generator[Outcome]:
    """The largest videos go first, so that no core is left alone with one at the end."""
    waiting = sorted(sizes_bytes, key=sizes_bytes.__getitem__)
    left_bytes = sum(sizes_bytes.values())
    running: set[Future[Outcome]] = set()
    with ThreadPoolExecutor(cores, "pegasus-job") as pool:
        try:
            while waiting or running:
                while waiting and len(running) < cores:
                    job = waiting.pop()
                    threads = decoding_threads(sizes_bytes[job], left_bytes, cores)
                    running.add(pool.submit(worker.attempt, job, threads, partial(progress, job)))
                finished, running = wait(running, return_when=FIRST_COMPLETED)
                for outcome in map(Future.result, finished):
                    left_bytes -= sizes_bytes[outcome.job]
                    yield outcome
        finally:
            worker.close()
            if running:
                worker.model.close()


def decoding_threads(size_bytes: int, left_bytes: int, cores: int) -> int:
    """A video gets the share of the cores that it is of the remaining work."""
    return max(1, round(cores * size_bytes / max(left_bytes, 1)))
