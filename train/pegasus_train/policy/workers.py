"""Work on seeds in a process for each core. Tasks of one seed show much the same, so they share embeddings."""

import hashlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from functools import cache, cached_property
from multiprocessing import get_context

import numpy as np
import torch
from tqdm import tqdm

from pegasus.tokens.embedder import Embedder
from pegasus.tokens.model import Model


class _SharingEmbedder(Embedder):
    @cached_property
    def known(self) -> dict[bytes, Future[np.ndarray]]:
        return {}

    def submit(self, images: list[np.ndarray]) -> list[Future[np.ndarray]]:
        keys = [hashlib.sha1(image.tobytes(), usedforsecurity=False).digest() for image in images]
        new = {key: image for key, image in zip(keys, images, strict=True) if key not in self.known}
        self.known.update(zip(new, super().submit(list(new.values())), strict=True))
        return [self.known[key] for key in keys]


class SharingModel(Model):
    """Embeds identical pixels once, in whichever episode. That changes no token, but it is no use for timing."""

    @cached_property
    def embedder(self) -> _SharingEmbedder:
        return _SharingEmbedder(self.files, self.device, self.precision, self.threads)


def sharing_model() -> SharingModel:
    """This process's, with nothing kept from the seed before."""
    _model().embedder.known.clear()
    return _model()


@cache
def _model() -> SharingModel:
    return SharingModel(threads=1)


def for_seeds[T](work: Callable[[int], T], seeds: Sequence[int], name: str) -> list[T]:
    with ProcessPoolExecutor(os.process_cpu_count(), get_context("spawn"), torch.set_num_threads, (1,)) as pool:
        try:
            return list(tqdm(pool.map(work, seeds), name, len(seeds), leave=False, disable=None))
        finally:
            pool.shutdown(cancel_futures=True)
