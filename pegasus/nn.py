"""The learned separator and position encodings, as a torch module for users' models."""

import torch
from torch import Tensor, nn

from pegasus.locations import Where
from pegasus.tokens.model import HeadsFile
from pegasus.tokens.positions import place_features, time_encoding
from pegasus.tokens.steps import KINDS


class TokenPositions(nn.Module):
    """Adds position encodings to a batch from `TokenDataset`. Its parameters start as those of the heads."""

    def __init__(self, heads: Where | None = None) -> None:
        super().__init__()
        basis = HeadsFile.find(heads).load().basis
        self.separator = nn.Parameter(torch.tensor(basis.separator, dtype=torch.float32))
        self.places = nn.Parameter(torch.tensor(basis.places, dtype=torch.float32))

    def forward(self, tokens: Tensor, kind: Tensor, box: Tensor, time_s: Tensor) -> Tensor:
        """(..., N, 256) tokens, (..., N) kinds and times, and (..., N, 4) boxes as fractions of the frame."""
        times_s = time_s.cpu().numpy()
        features = place_features(kind.cpu().numpy(), box.cpu().numpy()), time_encoding(times_s - times_s[..., :1])
        places, times = (torch.from_numpy(array).to(self.places) for array in features)
        is_separator = (kind == KINDS.index("separator"))[..., None]
        return torch.where(is_separator, self.separator, tokens) + places @ self.places + times
