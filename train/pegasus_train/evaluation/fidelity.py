"""What the tokens keep: every score of `pegasus eval fidelity`."""

import random
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import numpy as np

from pegasus.batch.sources import find_video
from pegasus.errors import StoreError, UsageError
from pegasus.recording import Recording
from pegasus.settings import Settings
from pegasus.tokens.model import Model
from pegasus_train.corpus import stores_of
from pegasus_train.evaluation.deltas import score_deltas
from pegasus_train.evaluation.pixel_layer import score_pixels
from pegasus_train.evaluation.retrieval import score_retrieval
from pegasus_train.evaluation.summaries import score_summaries

GALLERY_SIZE = 1000
MAX_RECORDINGS = 100


def evaluate_fidelity(
    folder: Path,
    model: Model,
    *,
    settings: Settings | None = None,
    gallery_size: int = GALLERY_SIZE,
    baselines: bool = True,
    video: Path | None = None,
) -> dict[str, Any]:
    """Score a folder's stores, or else its videos, which are encoded with `settings` into a temporary folder.

    A score is None where the data cannot give it. `baselines` adds those of retrieval, which take most of the time.
    """
    if model.heads_file is None:
        raise UsageError("fidelity is that of tokens, so it needs heads")
    with TemporaryDirectory(prefix="pegasus-") as scratch:
        settings = replace(settings or Settings(), embeddings=True, pixels=True)
        stores = stores_of(folder, Path(scratch, "stores"), settings, lambda: model, MAX_RECORDINGS)
        recordings = [
            _with_video(Recording(path), model, video) for path in random.Random(0).sample(stores, len(stores))
        ]
        assert model.heads
        scores = {
            "recordings": len(recordings),
            "events": sum(len(recording.events) for recording, _ in recordings),
            **score_retrieval(recordings, model, gallery_size, Path(scratch), baselines),
            **score_deltas([recording for recording, _ in recordings], model.heads),
            **score_summaries(recordings),
            **score_pixels(recordings),
        }
    return msgspec.to_builtins(scores, enc_hook=np.generic.item)


def _with_video(recording: Recording, model: Model, video: Path | None) -> tuple[Recording, Path]:
    record = recording.record
    assert model.heads_file
    if record.heads != model.heads_file.fingerprint:
        raise StoreError(f"{recording.path}: it was made with other heads; name them with --heads, or reproject it")
    if record.backbone.fingerprint != model.fingerprint(msgspec.convert(record.settings, Settings).tokens):
        raise StoreError(f"{recording.path}: it was made with another backbone; name it with --model")
    return recording, find_video(recording.path, record.source, video)
