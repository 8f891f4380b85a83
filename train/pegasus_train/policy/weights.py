"""A policy on disk. One that started from an IDM holds only what it changed, and names that IDM."""

import copy
from dataclasses import dataclass
from pathlib import Path

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from pegasus.actions.idm.checkpoint import Checkpoint
from pegasus.actions.idm.network import Network
from pegasus.errors import ModelError
from pegasus_train.policy.examples import Labels
from pegasus_train.policy.network import Policy
from pegasus_train.policy.observing import Encoding

SHIPPED_POLICY = Path(__file__).with_name("policy.safetensors")


@dataclass(frozen=True)
class Variant:
    encoding: Encoding = "events"
    labels: Labels = "logged"
    from_idm: bool = True
    openings: bool = True  # whether it also learns from first steps alone, whose labels are always logged

    def __str__(self) -> str:
        return f"{self.encoding}-{'idm' if self.from_idm else 'scratch'}-{self.labels}{'+openings' * self.openings}"


class About(msgspec.Struct):
    variant: Variant
    idm: str  # the shipped IDM's fingerprint, which also stands for the tokens that it reads
    actions: int  # that it learnt from


def new_policy(from_idm: bool, seed: int) -> Policy:
    """The matrices of the IDM's transformer stay as they are: a few thousand actions could only spoil them."""
    torch.manual_seed(seed)
    if not from_idm:
        return Policy(Network("small"))
    idm = copy.deepcopy(Checkpoint.find().network)
    for parameter in idm.layers.parameters():
        parameter.requires_grad_(parameter.ndim == 1)
    return Policy(idm)


def policy_bytes(policy: Policy, about: About) -> bytes:
    own = {name: each.half() for name, each in policy.named_parameters() if not _is_inherited(name, each)}
    return save(
        {name: each.contiguous() for name, each in own.items()}, {"policy": msgspec.json.encode(about).decode()}
    )


def read_about(path: Path) -> About:
    try:
        with safe_open(path, "np") as file:
            return msgspec.json.decode((file.metadata() or {})["policy"], type=About)
    except (OSError, KeyError, SafetensorError, msgspec.MsgspecError) as error:
        raise ModelError(f"{path}: not a policy from `pegasus train policy`: {error}") from error


def load_policy(path: Path) -> Policy:
    about = read_about(path)
    if about.idm != Checkpoint.find().fingerprint:
        raise ModelError(f"{path}: it was trained beside IDM {about.idm}, which is not this release's; train it again")
    policy = new_policy(about.variant.from_idm, 0)
    inherited = {name: each for name, each in policy.named_parameters() if _is_inherited(name, each)}
    try:
        policy.load_state_dict(inherited | load_file(path))
    except RuntimeError as error:
        raise ModelError(f"{path}: not a Pegasus policy: its tensors do not match") from error
    return policy.eval()


def _is_inherited(name: str, parameter: torch.Tensor) -> bool:
    return name.startswith("idm.") and not parameter.requires_grad
