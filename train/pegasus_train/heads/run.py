"""From a folder to a heads file."""

from __future__ import annotations

import shutil
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch

from pegasus.errors import ModelError, UsageError
from pegasus.settings import Settings
from pegasus.tokens.heads import Heads
from pegasus.tokens.model import NO_HEADS, HeadsFile, Model
from pegasus.tokens.steps import TOKEN_WIDTH
from pegasus_train.corpus import stores_of
from pegasus_train.heads.data import TrainingSet, load_training_set
from pegasus_train.heads.delta import fit_delta
from pegasus_train.heads.linear import principal_axes
from pegasus_train.heads.summary import fit_summarizer

MAX_EVENTS = 30_000
FEW_EVENTS = 10  # in a recording; more videos than this would need are not encoded


@dataclass(frozen=True)
class Trained:
    file: HeadsFile
    recordings: int
    events: int


def train_heads(
    folder: Path,
    out: Path,
    *,
    settings: Settings | None = None,
    backbone: str | None = None,
    device: str | None = None,
    seed: int = 0,
    max_events: int = MAX_EVENTS,
    overwrite: bool = False,
) -> Trained:
    """Train on a folder's stores, or else on its videos, which `settings` and `backbone` then apply to.

    Those videos' stores, and checkpoints, are kept in a folder beside `out`, so that the same call resumes.
    """
    _check_target(out, overwrite)
    work = out.with_name(f"{out.name}.work")
    settings = replace(settings or Settings(), embeddings=True, pixels=False)
    make_model = partial(Model, backbone, heads=NO_HEADS, device=device)
    stores = stores_of(folder, work / "stores", settings, make_model, max(max_events // FEW_EVENTS, 20))
    data = load_training_set(stores, max_events, seed)
    checkpoints = work / f"checkpoints-{data.digest}-{seed}"
    with torch.random.fork_rng(devices=[]):
        heads = _fit(data, seed, checkpoints)
    (checkpoints / "heads").write_bytes(heads.to_bytes(data.backbone_fingerprint))
    (checkpoints / "heads").replace(out)
    shutil.rmtree(checkpoints)
    if not any(work.iterdir()):
        work.rmdir()
    return Trained(HeadsFile.find(out), len(data.samples), data.events)


def _check_target(out: Path, overwrite: bool) -> None:
    if not out.exists():
        return
    try:
        HeadsFile.find(out)
    except ModelError as error:
        raise UsageError(f"{out}: something other than heads is there; choose another output") from error
    if not overwrite:
        raise UsageError(f"{out}: there are heads there already; pass --overwrite to replace them")


def _fit(data: TrainingSet, seed: int, checkpoints: Path) -> Heads:
    torch.manual_seed(seed)
    heads = Heads(data.samples[0].embeddings.shape[1])
    # Neither centred nor whitened: tokens keep the backbone's cosines, and its rounding noise is not magnified.
    moments = torch.zeros(heads.projection.in_features, heads.projection.in_features)
    for sample in data.samples:
        moments += sample.embeddings.float().T @ sample.embeddings.float()
    heads.projection.load_state_dict({"weight": principal_axes(moments, TOKEN_WIDTH)})
    fit_delta(heads.delta, data.samples, seed, checkpoints / "delta.safetensors")
    torch.manual_seed(seed)
    fit_summarizer(heads, data.samples, seed, checkpoints / "summarizer.safetensors")
    return heads
