"""Train the next-embedding predictor on a folder of videos. No labels are needed."""

import hashlib
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor, nn
from tqdm import tqdm

from pegasus.batch.jobs import plan_jobs
from pegasus.batch.sources import sha256_of
from pegasus.boundaries.natural.predictor import Predictor
from pegasus.boundaries.natural.sampling import Sampler
from pegasus.errors import UsageError
from pegasus.locations import write_whole
from pegasus.settings import Settings
from pegasus.tokens.model import Model
from pegasus.video.reader import Video
from pegasus_train.loop import Schedule, fit
from pegasus_train.outputs import check_target, checkpoints_of

HIDDEN = 128
SCHEDULE = Schedule(epochs=20, batch_size=64, learning_rate=1e-3, weight_decay=0.1)
MAX_PAIRS, MIN_PAIRS = 200_000, 20
HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class Trained:
    predictor: Predictor
    pairs: int
    error: float  # squared, on the pairs that were held out
    unchanged_error: float  # of predicting that nothing changes


def train_predictor(
    folder: Path, out: Path, *, model: Model, settings: Settings, seed: int = 0, overwrite: bool = False
) -> Trained:
    """Each video's embeddings are kept beside `out` until training ends, so that the same call resumes."""
    check_target(out, overwrite, Predictor.find, "a predictor")
    videos, trained_on = [job.video for job in plan_jobs([folder], out.parent)[0]], model.frame_fingerprint(settings)
    random.Random(seed).shuffle(videos)
    with torch.random.fork_rng(devices=[]), checkpoints_of(out, trained_on) as work:
        pairs = _pairs(videos, model, settings, work)
        if len(pairs) < MIN_PAIRS:
            raise UsageError(f"{folder}: its videos have {len(pairs)} moving samples, and training needs {MIN_PAIRS}")
        torch.manual_seed(seed)
        width, kept = pairs.shape[2], round((1 - HELD_OUT_SHARE) * len(pairs))
        mlp = nn.Sequential(
            nn.Linear(width, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN), nn.ReLU(), last := nn.Linear(HIDDEN, width)
        )
        for parameter in last.parameters():
            nn.init.zeros_(parameter)

        def loss(indices: Tensor) -> Tensor:
            before, after = pairs[indices].float().unbind(1)
            return (before + mlp(before) - after).square().sum(dim=1).mean()

        held_out, digest = torch.arange(kept, len(pairs)), hashlib.sha256(pairs.numpy().data).hexdigest()[:16]
        unchanged_error = loss(held_out).item()
        fit(mlp, loss, kept, SCHEDULE, seed, work / f"{digest}-{seed}.safetensors")
        write_whole(
            out, save({name: each.half() for name, each in mlp.state_dict().items()}, {"predicts": trained_on}), work
        )
    return Trained(Predictor.find(out), len(pairs), loss(held_out).item(), unchanged_error)


def _pairs(videos: list[Path], model: Model, settings: Settings, work: Path) -> Tensor:
    """(pairs, 2, width): consecutive samples between which something moved, as only those are ever predicted."""
    parts: list[np.ndarray] = []
    for video in tqdm(videos, "embedding", leave=False, disable=None):
        saved = work / f"{sha256_of(video)}.raw"
        if not saved.exists():
            sampler = Sampler(model.embed_image, settings.natural.input_px)
            embeddings = [sample.embedding for frame in Video(video) for sample in sampler.push(frame)]
            write_whole(saved, np.array(embeddings, np.float16).tobytes(), work)
        rows = np.fromfile(saved, np.float16).reshape(-1, model.files.width)
        parts.append(np.stack([rows[:-1], rows[1:]], axis=1)[(rows[:-1] != rows[1:]).any(axis=1)])
        if sum(map(len, parts)) >= MAX_PAIRS:
            break
    return torch.from_numpy(np.concatenate(parts))
