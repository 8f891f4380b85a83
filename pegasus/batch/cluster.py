"""Run jobs on a Ray cluster: one worker and model for each GPU, or for each few cores where there is none."""

import logging
import math
import re
import socket
import time
from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pegasus.batch.jobs import Job, Outcome
from pegasus.batch.pool import decoding_threads
from pegasus.batch.worker import Worker
from pegasus.errors import ModelError, PegasusError, UsageError
from pegasus.locations import is_local
from pegasus.settings import Settings
from pegasus.tokens.model import NO_HEADS, SHIPPED_HEADS, Model

MAX_CORES_PER_WORKER = 16
MAX_ATTEMPTS = 3  # of one job, when workers die under it
LOOK_FOR_NODES_S = 5.0
CONNECT_LIMIT_S = 20.0
NO_WORKER_LIMIT_S = 600.0


@dataclass(frozen=True)
class _Recipe:
    """What a node needs to build a worker like the driver's."""

    settings: Settings
    backbone: str
    heads: str | None
    predictor: str | None
    device: str | None
    precision: str | None
    fingerprints: tuple[str, str | None]
    overwrite: bool
    stall_s: float

    @classmethod
    def of(cls, worker: Worker) -> _Recipe:
        model, file = worker.model, worker.model.heads_file
        heads = NO_HEADS if file is None else None if file.path == SHIPPED_HEADS else str(file.path.absolute())
        predictor = str(Path(model.predictor_path).absolute()) if model.predictor_path else None
        return cls(
            worker.settings, model.files.origin, heads, predictor, model.device, model.precision,
            _fingerprints(model, worker.settings), worker.overwrite, worker.stall_s,
        )  # fmt: skip


def _fingerprints(model: Model, settings: Settings) -> tuple[str, str | None]:
    return model.fingerprint(settings.tokens), model.heads_fingerprint


class _Actor:
    def start(self, recipe: _Recipe, cores: int) -> None:
        model = Model(
            recipe.backbone,
            heads=recipe.heads,
            predictor=recipe.predictor,
            device=recipe.device,
            precision=recipe.precision,
            threads=cores,
        )
        if _fingerprints(model, recipe.settings) != recipe.fingerprints:
            raise ModelError(f"{recipe.backbone}: a node has other weights than this machine; install the same on all")
        self._worker = Worker(recipe.settings, model, overwrite=recipe.overwrite, stall_s=recipe.stall_s)

    def attempt(self, job: Job, threads: int) -> Outcome:
        return self._worker.attempt(job, threads)


@dataclass
class _Slot:
    actor: Any
    cores: int
    calls: dict[Any, Job | None] = field(default_factory=dict)  # None while it starts


def run_on_ray(sizes_bytes: dict[Job, int], worker: Worker, address: str) -> Generator[Outcome]:
    """Every node must see the inputs and the output at the same paths or URLs."""
    try:
        import ray
    except ImportError as error:
        raise UsageError("--ray needs Ray: pip install 'pegasus-tokens[ray]'") from error
    joined_here = not ray.is_initialized()
    try:
        # Ray would go on trying an address where nothing listens for many minutes.
        if named := re.fullmatch(r"(?:ray://)?\[?(.+?)\]?:(\d+)", address):
            socket.create_connection((named[1], int(named[2])), CONNECT_LIMIT_S).close()
        ray.init(address, ignore_reinit_error=True, logging_level=logging.ERROR)
    except (OSError, OverflowError, ValueError) as error:
        raise UsageError(f"{address}: no Ray cluster answers: {error}") from error
    driver = _Driver(ray, _Recipe.of(worker), sizes_bytes)
    try:
        yield from driver.run()
    finally:
        for slot in driver.slots.values():
            ray.kill(slot.actor)
        if joined_here:
            ray.shutdown()


class _Driver:
    def __init__(self, ray: Any, recipe: _Recipe, sizes_bytes: dict[Job, int]) -> None:
        self._ray, self._recipe, self._sizes_bytes = ray, recipe, sizes_bytes
        self._waiting = sorted(sizes_bytes, key=sizes_bytes.__getitem__)
        self._left_bytes = sum(sizes_bytes.values())
        self._attempts: Counter[Job] = Counter()
        self.slots: dict[tuple[str, int], _Slot] = {}

    def run(self) -> Iterator[Outcome]:
        looked_s, worked_s = -math.inf, time.monotonic()
        while self._waiting or self._working():
            if self._waiting and time.monotonic() - looked_s > LOOK_FOR_NODES_S:
                self._start_workers()
                looked_s = time.monotonic()
            self._hand_out()
            if self._working():
                worked_s = time.monotonic()
            elif time.monotonic() - worked_s > NO_WORKER_LIMIT_S:
                raise PegasusError(f"no worker could start on the Ray cluster for {NO_WORKER_LIMIT_S:g} s")
            owners = {call: key for key, slot in self.slots.items() for call in slot.calls}
            if not owners:
                time.sleep(1)
            for call in self._ray.wait(list(owners), timeout=1)[0]:
                yield from self._collect(call, owners[call])

    def _working(self) -> bool:
        return any(job for slot in self.slots.values() for job in slot.calls.values())

    def _start_workers(self) -> None:
        """Nodes may join, and a worker that died is started again if its node lives."""
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        for node in self._ray.nodes():
            cores = int(node["Resources"].get("CPU", 0)) * node["Alive"]
            gpus = 0 if self._recipe.device == "cpu" else int(node["Resources"].get("GPU", 0))
            count = min(gpus, cores) or math.ceil(cores / MAX_CORES_PER_WORKER)
            for key in {(node["NodeID"], index) for index in range(count)} - set(self.slots):
                actor = self._ray.remote(
                    num_cpus=cores // count,
                    num_gpus=min(gpus, 1),
                    max_concurrency=cores // count,
                    scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False),
                )(_Actor).remote()
                self.slots[key] = _Slot(actor, cores // count, {actor.start.remote(self._recipe, cores // count): None})

    def _hand_out(self) -> None:
        cores = sum(slot.cores for slot in self.slots.values())
        for slot in self.slots.values():
            while self._waiting and len(slot.calls) < slot.cores and None not in slot.calls.values():
                job = self._waiting.pop()
                threads = min(slot.cores, decoding_threads(self._sizes_bytes[job], self._left_bytes, cores))
                video, store = (path.absolute() if is_local(path) else path for path in (job.video, job.store))
                slot.calls[slot.actor.attempt.remote(Job(video, store, job.name), threads)] = job

    def _collect(self, call: Any, key: tuple[str, int]) -> Iterator[Outcome]:
        errors = self._ray.exceptions
        try:
            outcome = self._ray.get(call)
        except errors.RayTaskError as error:
            raise error.cause from None
        except errors.RayError:
            slot = self.slots.pop(key)
            self._ray.kill(slot.actor)
            for lost in filter(None, slot.calls.values()):
                self._attempts[lost] += 1
                if self._attempts[lost] < MAX_ATTEMPTS:
                    self._waiting.append(lost)
                else:
                    yield Outcome(lost, "failed", error=f"{lost.video}: {MAX_ATTEMPTS} workers died while encoding it")
            return
        if job := self.slots[key].calls.pop(call):
            self._left_bytes -= self._sizes_bytes[job]
            yield replace(outcome, job=job)
