"""From a folder to a heads file."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch

from pegasus.locations import write_whole
from pegasus.settings import Settings
from pegasus.tokens.heads import Heads
from pegasus.tokens.model import NO_HEADS, HeadsFile, Model
from pegasus.tokens.steps import TOKEN_WIDTH
from pegasus_train.corpus import stores_of
from pegasus_train.heads.data import TrainingSet, load_training_set
from pegasus_train.heads.delta import fit_delta
from pegasus_train.heads.linear import principal_axes
from pegasus_train.heads.summary import fit_summarizer
from pegasus_train.outputs import check_target, checkpoints_of, work_folder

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
    check_target(out, overwrite, HeadsFile.find, "a set of heads")
    settings = replace(settings or Settings(), embeddings=True, pixels=False)
    make_model = partial(Model, backbone, heads=NO_HEADS, device=device)
    stores = stores_of(folder, work_folder(out) / "stores", settings, make_model, max(max_events // FEW_EVENTS, 20))
    data = load_training_set(stores, max_events, seed)
    with torch.random.fork_rng(devices=[]), checkpoints_of(out, f"{data.digest}-{seed}") as checkpoints:
        write_whole(out, _fit(data, seed, checkpoints).to_bytes(data.backbone_fingerprint), checkpoints)
    return Trained(HeadsFile.find(out), len(data.samples), data.events)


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
