"""The one thing that Pegasus asks of a VLM."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, cast

import numpy as np

from pegasus.errors import UsageError
from pegasus.video.picture import Picture

if TYPE_CHECKING:
    from pegasus.vlm.local import LocalVlm

DEFAULT_VLM = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
INSTALL_VLM = "pip install 'pegasus-tokens[vlm]'"

type Part = str | np.ndarray  # text, or (height, width, 3) uint8 RGB


class Vlm(Protocol):
    def generate(self, parts: Sequence[Part], max_tokens: int) -> str:
        """The reply to one message."""


def open_vlm(name: str | None = None, endpoint: str | None = None, device: str | None = None) -> Vlm:
    """A transformers model on this machine, by its hub name or folder, or the model of that name at `endpoint`."""
    try:
        if endpoint is None:
            from pegasus.vlm.local import LocalVlm

            return LocalVlm(name or DEFAULT_VLM, device)
        if name is None:
            raise UsageError("an endpoint needs the name of its model, as --vlm")
        from pegasus.vlm.endpoint import EndpointVlm

        return EndpointVlm(endpoint, name)
    except ImportError as error:
        raise UsageError(f"a VLM needs {error.name}: {INSTALL_VLM}") from error


def tiled(vlm: Vlm) -> LocalVlm | None:
    """The model itself, if it is a SmolVLM or Idefics3 on this machine, whose visual tokens can be kept."""
    return cast("LocalVlm", vlm) if getattr(vlm, "has_tiles", False) else None


def fitted(picture: Picture, side_px: int) -> np.ndarray:
    """As RGB, shrunk if need be so that no side is longer."""
    return picture.rgb(picture.box.scaled(min(side_px / picture.box.side, 1))[2:])
