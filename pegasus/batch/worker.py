"""Encode one recording into its store. The Python call, the local pool and Ray all come here."""

import math
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from pegasus.batch.jobs import Job, Outcome
from pegasus.batch.resume import Resume
from pegasus.batch.scan import Message, Scanned, ScanRequest, scan
from pegasus.batch.scan_process import ScanProcess
from pegasus.boundaries import BoundaryDetector
from pegasus.detection import Sight
from pegasus.encoder import detector_name, provenance
from pegasus.errors import ModelError, PegasusError, ReadError, StoreError, UsageError
from pegasus.locations import retried
from pegasus.settings import Settings
from pegasus.store.format import Record
from pegasus.store.placing import claim, publish
from pegasus.tokens.model import Model
from pegasus.tokens.steps import EncodedStep, Shot
from pegasus.tokens.tokenizer import Tokenizer

STALL_S = 120.0
type Progress = Callable[[float], None]  # told the share of a video that has been read


class Worker:
    """Any number of threads may encode at once. All share the model; with `isolate`, each scans in a child process."""

    def __init__(
        self,
        settings: Settings,
        model: Model,
        *,
        overwrite: bool = False,
        stall_s: float = STALL_S,
        detector: BoundaryDetector | None = None,
        isolate: bool = True,
        limit_s: float = math.inf,
    ) -> None:
        if model.heads_file is None and not settings.embeddings:
            raise UsageError("with no heads and no embeddings, a store would hold nothing")
        self.settings, self.model, self.overwrite, self.stall_s = settings, model, overwrite, stall_s
        self.resume = Resume(settings, model, overwrite, detector_name(detector))
        self._detector, self._limit_s, self._sight = detector, limit_s, Sight.of(model, settings)
        self._isolate = isolate and detector is None  # a user's object stays in their process
        self._lock = threading.Lock()
        self._idle: list[ScanProcess] = []
        self._busy: set[ScanProcess] = set()
        self._closed = False

    def attempt(self, job: Job, threads: int, progress: Progress | None = None) -> Outcome:
        """Like `encode`, but a fault that concerns this job alone becomes its outcome."""
        try:
            return self.encode(job, threads, progress)
        except ModelError, UsageError:
            raise
        except Exception as error:
            return failure(job, error)

    def encode(self, job: Job, threads: int, progress: Progress | None = None) -> Outcome:
        try:
            return retried(lambda: self._encode(job, threads, progress), lambda error: isinstance(error, ReadError))
        except OSError as error:
            raise StoreError(
                f"{job.video}: its store {job.store} cannot be written: {error.strerror or error}"
            ) from error

    def close(self) -> None:
        """End the scanning processes. Jobs in flight fail, and leave nothing behind."""
        with self._lock:
            self._closed = True
            for process in self._busy:
                process.kill()
            while self._idle:
                self._idle.pop().close()

    def _encode(self, job: Job, threads: int, progress: Progress | None) -> Outcome:
        with claim(job.store, lambda: self._closed) as scratch:
            if record := self.resume.finished(job):
                return Outcome(job, "skipped", record)
            request = ScanRequest(
                str(job.video), str(job.store), scratch, self.settings, threads, self._sight.predictor, self._limit_s
            )
            with closing(self._scan(request)) as messages:
                record = self._write(messages, scratch / "store", progress)
            publish(scratch / "store", job.store)
        return Outcome(job, "encoded", record)

    def _scan(self, request: ScanRequest) -> Generator[Message]:
        if not self._isolate:
            yield from scan(request, self._sight.embed, self._detector)
            return
        with self._lock:
            if self._closed:
                raise PegasusError(f"{request.video}: the run was stopped")
            self._idle = [process for process in self._idle if process.alive]
            process = self._idle.pop() if self._idle else ScanProcess()
            self._busy.add(process)
        try:
            yield from process.run(partial(scan, request), request.video, self._sight.embed, self.stall_s)
        finally:
            with self._lock:
                self._busy.remove(process)
                self._idle.append(process)

    def _write(self, messages: Iterator[Message], folder: Path, progress: Progress | None) -> Record:
        from pegasus.store.writer import StoreWriter

        writer = None
        for result in self._tokenize(messages, progress):
            if isinstance(result, EncodedStep):
                writer = writer or StoreWriter(
                    folder, result.step.grid, provenance(self.model, self.settings, self._detector)
                )
                writer.add(result)
        assert writer and isinstance(result, Scanned)
        return writer.commit(
            "partial" if result.damage else "complete",
            result.duration_s,
            source=result.source,
            damage=result.damage,
            size_changes_s=result.size_changes_s,
        )

    def _tokenize(self, messages: Iterator[Message], progress: Progress | None) -> Iterator[EncodedStep | Scanned]:
        tokenizer = Tokenizer(self.model)
        for message in messages:
            if isinstance(message, Shot):
                yield from tokenizer.push(message)
            elif isinstance(message, Scanned):
                yield from tokenizer.drain()
                yield message
            elif progress:
                progress(message)


def failure(job: Job, error: Exception) -> Outcome:
    cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
    line = str(error) if isinstance(error, PegasusError) else f"{job.video}: {cause}"
    return Outcome(job, "failed", error=" ".join(line.splitlines()))
