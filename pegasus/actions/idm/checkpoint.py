"""An IDM's weights on disk, with the fingerprints of the tokens that it reads."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import SafetensorError, safe_open

from pegasus.errors import ModelError
from pegasus.locations import Where
from pegasus.store.format import Record

if TYPE_CHECKING:
    from pegasus.actions.idm.network import Network

SHIPPED_IDM = Path(__file__).with_name("idm.safetensors")


def tokens_fingerprint(record: Record) -> str:
    return f"{record.backbone.fingerprint}-heads{record.heads}"


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    fingerprint: str
    size: str
    tokens: str  # the fingerprint of those that it was trained on

    @classmethod
    def find(cls, path: Where | None = None) -> Checkpoint:
        path = Path(path or SHIPPED_IDM)
        try:
            with safe_open(path, "np") as file:
                about = json.loads((file.metadata() or {})["idm"])
            return cls(path, hashlib.sha256(path.read_bytes()).hexdigest()[:16], about["size"], about["tokens"])
        except (OSError, KeyError, TypeError, ValueError, SafetensorError) as error:
            raise ModelError(f"{path}: not an IDM from `pegasus train idm`: {error}") from error

    def check(self, tokens: str, source: object) -> None:
        if tokens != self.tokens:
            raise ModelError(
                f"{source}: its tokens are {tokens}, but {self.path.name} was trained on {self.tokens}. "
                "Train an IDM on these tokens with `pegasus train idm`, and name it with --model"
            )

    @cached_property
    def network(self) -> Network:
        import torch
        from safetensors.torch import load_file

        from pegasus.actions.idm.network import Network

        try:
            with torch.device("meta"):
                network = Network(self.size)  # type: ignore[arg-type]
            network.load_state_dict({name: each.float() for name, each in load_file(self.path).items()}, assign=True)
        except (KeyError, RuntimeError) as error:
            raise ModelError(f"{self.path}: not a Pegasus IDM: its tensors do not match") from error
        return network.eval()


def checkpoint_bytes(network: Network, tokens: str) -> bytes:
    from safetensors.torch import save

    weights = {name: tensor.half().cpu().contiguous() for name, tensor in network.state_dict().items()}
    return save(weights, {"idm": json.dumps({"size": network.size, "tokens": tokens})})
