"""Run the backbone in batches, on every core or on the accelerator, for any number of recordings at once."""

import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from pegasus.memory import importing_torch
from pegasus.tokens.model_files import ModelFiles

if TYPE_CHECKING:
    from pegasus.tokens.backbone import Backbone

# A CPU is fastest when a batch's activations stay in its cache, and an accelerator when it is kept full.
CPU_BATCH_PIXELS = 16 * 64**2
ACCELERATOR_BATCH_PIXELS = 256 * 64**2
ACCELERATOR_THREADS = 2  # one copies while the other computes

type _Batch = list[tuple[np.ndarray, Future[np.ndarray]]]


class Embedder:
    """The model loads in the background from the moment this is made, and images queue up meanwhile."""

    def __init__(self, files: ModelFiles, device: str | None, precision: str | None, threads: int) -> None:
        self._threads = threads
        self._lock = threading.Lock()
        self._waiting: dict[int, _Batch] = defaultdict(list)  # by input size
        self._side_thread = ThreadPoolExecutor(1, "pegasus-heads")
        self._workers: ThreadPoolExecutor | None = None
        self._closed = False
        self._batch_pixels = CPU_BATCH_PIXELS
        self._backbone = self._side_thread.submit(self._load, files, device, precision)
        self._backbone.add_done_callback(lambda _: self._dispatch(partial=False))

    @property
    def backbone(self) -> Backbone:
        return self._backbone.result()

    def submit(self, images: list[np.ndarray]) -> list[Future[np.ndarray]]:
        """Queue images. Their float16 embeddings come once a batch is full, or after `hurry`."""
        futures: list[Future[np.ndarray]] = [Future() for _ in images]
        with self._lock:
            for image, future in zip(images, futures, strict=True):
                self._waiting[len(image)].append((image, future))
        self._dispatch(partial=False)
        return futures

    def hurry(self) -> None:
        """Start on all queued images, though their batches are not full."""
        self._backbone.result()
        self._dispatch(partial=True)

    def embed(self, images: list[np.ndarray]) -> np.ndarray:
        futures = self.submit(images)
        self.hurry()
        return np.array([future.result() for future in futures])

    def run_aside[T](self, work: Callable[[], T]) -> T:
        """Do a little torch work on one thread, where torch's own pool would fight the workers for cores."""
        return self._side_thread.submit(work).result()

    def close(self) -> None:
        """Cancel all queued work."""
        with self._lock:
            self._closed = True
        self._dispatch(partial=True)
        self._side_thread.shutdown(wait=False)
        if self._workers:
            self._workers.shutdown(wait=False)

    def _load(self, files: ModelFiles, device: str | None, precision: str | None) -> Backbone:
        with importing_torch():
            from pegasus.tokens.backbone import Backbone, use_one_thread

            use_one_thread()
            backbone = Backbone(files, device, precision, self._threads)
        if backbone.device.type != "cpu":
            self._threads, self._batch_pixels = ACCELERATOR_THREADS, ACCELERATOR_BATCH_PIXELS
        self._workers = ThreadPoolExecutor(self._threads, "pegasus-backbone", use_one_thread)
        return backbone

    def _dispatch(self, partial: bool) -> None:
        with self._lock:
            for side_px, waiting in self._waiting.items():
                size = max(1, self._batch_pixels // side_px**2)
                while (self._workers or self._closed) and len(waiting) >= (1 if partial else size):
                    batch, waiting[:size] = waiting[:size], []
                    for _, future in batch:
                        future.set_running_or_notify_cancel()
                    if self._workers and not self._closed:
                        self._workers.submit(self._run, batch)
                    else:
                        self._run(batch)

    def _run(self, batch: _Batch) -> None:
        try:
            if self._closed:
                raise CancelledError
            embeddings = self.backbone.embed(np.stack([image for image, _ in batch])).astype(np.float16)
        except Exception as error:
            for _, future in batch:
                future.set_exception(error)
        else:
            for (_, future), embedding in zip(batch, embeddings, strict=True):
                future.set_result(embedding)
