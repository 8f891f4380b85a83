"""The IDM's network. Attention pools each step's tokens, and a transformer then reads a window of steps."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from pegasus.actions.idm.clues import CUES, MARKS
from pegasus.actions.idm.inputs import Batch
from pegasus.actions.keys import KEYS, MODIFIERS
from pegasus.actions.serving import LABEL_TYPES
from pegasus.store.sequence import DELTA
from pegasus.tokens.steps import TOKEN_WIDTH

Size = Literal["small", "medium", "large"]
# Width, layers and the width inside each layer's MLP, for the paper's 4.2M, 9.5M and 18M parameters.
SIZES: dict[Size, tuple[int, int, int]] = {"small": (256, 5, 960), "medium": (384, 5, 1536), "large": (448, 7, 1840)}
CLASSES = (*LABEL_TYPES, "continued")
SLOTS = 3  # the actions of one step, in order
WINDOW_STEPS, MAX_WINDOW_STEPS = 8, 16
TOKEN_HIDDEN, POOLS, POOL_WIDTH = 64, 4, 16
GEOMETRY_FEATURES = 22
KNOTS = (0.4, 0.9, 1.4, 2.0)  # soft thresholds on each cue, which a plain layer would be slow to learn
UNIT_PX = 10
MARGIN_PX = 16  # how far outside a mark its action may lie
MIN_SPREAD = 0.003  # of the diagonal
OUTPUT_WIDTHS = (len(CLASSES), len(KEYS), len(MODIFIERS), 2, 2, 2 * len(MARKS) * 4)


class Outputs(NamedTuple):
    """Each is (B, W, SLOTS, ...). A place is a mixture with one part at each mark, for the start and for the end."""

    types: Tensor  # logits over CLASSES
    keys: Tensor
    modifiers: Tensor
    scroll: Tensor  # asinh of the notches, across and down
    timing: Tensor  # the start and the end, in seconds after the step's own
    place_weights: Tensor  # (2, marks) log-probabilities
    places: Tensor  # (2, marks, 2) pixels
    spreads: Tensor  # (2, marks) pixels


class Network(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.size, (width, layers, inner) = size, SIZES[size]
        self.content = nn.Linear(TOKEN_WIDTH, TOKEN_HIDDEN, bias=False)
        self.setting = nn.Linear(GEOMETRY_FEATURES + 2, TOKEN_HIDDEN)
        self.attend = nn.Sequential(nn.GELU(), nn.Linear(TOKEN_HIDDEN, POOLS * (1 + POOL_WIDTH)))
        clues = len(MARKS) * GEOMETRY_FEATURES + (2 + len(KNOTS)) * len(CUES) + POOLS * POOL_WIDTH
        self.hide_marks = nn.Dropout(0.45)
        self.step = nn.Sequential(nn.Linear(clues, width), nn.GELU(), nn.Linear(width, width))
        self.order = nn.Parameter(torch.randn(MAX_WINDOW_STEPS, width) * 0.02)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, width // 64, inner, dropout=0.0, activation="gelu", batch_first=True, norm_first=True
            )
            for _ in range(layers)
        )
        self.output = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, SLOTS * sum(OUTPUT_WIDTHS)))

    def forward(self, batch: Batch) -> Outputs:
        *plain, places = self.outputs(self.read(self.embed(batch)))
        return Outputs._make([*plain, *_places(places.unflatten(-1, (2, len(MARKS), 4)), batch)])

    def embed(self, batch: Batch) -> Tensor:
        """(B, W, width): each step by itself."""
        origins = _origins(batch.marks)
        marks = _geometry(batch.marks, origins[:, :, None], batch.frame[:, :, None])
        marks = (marks * self.hide_marks(torch.ones_like(marks[..., :1]))).flatten(2)
        cues = (batch.cues / batch.cues.new_tensor(list(CUES.values()))).asinh()
        levels = (4 * (cues[..., None] - cues.new_tensor(KNOTS))).tanh().flatten(2)
        clues = [
            marks,
            cues.nan_to_num(),
            levels.nan_to_num(),
            cues.isnan(),
            self._pooled(batch, origins).view(*marks.shape[:2], POOLS * POOL_WIDTH),
        ]
        return self.step(torch.cat(clues, dim=-1))

    def read(self, steps: Tensor, causal: bool = False) -> Tensor:
        hidden, count = steps + self.order[: steps.shape[1]], steps.shape[1]
        mask = nn.Transformer.generate_square_subsequent_mask(count, steps.device) if causal else None
        for layer in self.layers:
            hidden = layer(hidden, mask, is_causal=causal)
        return hidden

    def outputs(self, hidden: Tensor) -> tuple[Tensor, ...]:
        """Each is (..., SLOTS, one of OUTPUT_WIDTHS)."""
        return self.output(hidden).float().unflatten(-1, (SLOTS, -1)).split(OUTPUT_WIDTHS, dim=-1)

    def _pooled(self, batch: Batch, origins: Tensor) -> Tensor:
        setting = [
            _geometry(batch.box, origins.flatten(0, 1)[batch.step], batch.frame.flatten(0, 1)[batch.step]),
            batch.kind[:, None] == DELTA,
            (20 * batch.changes.norm(dim=-1, keepdim=True)).asinh(),
        ]
        hidden = self.content(4 * batch.changes) + self.setting(torch.cat(setting, dim=-1))
        attended = self.attend(hidden).float().view(-1, POOLS, 1 + POOL_WIDTH)
        weighted = attended[..., :1].clamp(-15, 15).exp() * nn.functional.pad(attended[..., 1:], (1, 0), value=1)
        sums = weighted.new_zeros(origins.shape[0] * origins.shape[1], *weighted.shape[1:])
        sums = sums.index_add(0, batch.step, weighted)
        return sums[..., 1:] / (sums[..., :1] + 1)  # the one lets a pool attend to nothing


def _origins(marks: Tensor) -> Tensor:
    """(B, W, 2, 4): the pointer and the first change, which all else is measured from."""
    pointer, rest, first = (marks[:, :, MARKS.index(name)] for name in ("pointer", "rest", "first"))
    return torch.stack([torch.where(pointer.isnan(), rest, pointer), first], dim=2)


def _geometry(boxes: Tensor, origins: Tensor, frame: Tensor) -> Tensor:
    """(..., 4) boxes to (..., GEOMETRY_FEATURES). Distances are in pixels, since text is as large on any screen."""
    from_pointer, from_first = boxes - origins[..., 0, :], boxes - origins[..., 1, :]
    gap = torch.maximum(from_pointer[..., :2], -from_pointer[..., 2:]).clamp(min=0).norm(dim=-1, keepdim=True)
    # A context menu opens with an edge at the pointer, and usually a corner.
    edges = torch.minimum(from_pointer[..., :2].abs(), from_pointer[..., 2:].abs())
    corner = edges.norm(dim=-1, keepdim=True)
    lengths = torch.cat([boxes[..., 2:] - boxes[..., :2], from_pointer, from_first, gap, corner], dim=-1)
    shares = 2 * boxes / torch.cat([frame, frame], dim=-1) - 1
    near = (-torch.cat([gap, corner, edges + gap], dim=-1) / UNIT_PX).exp()
    tall = (
        torch.sigmoid((boxes[..., 3:] - boxes[..., 1:2]) / UNIT_PX - 5) * near[..., 2:3]
    )  # more than a line, and beside it
    return torch.cat(
        [(lengths / UNIT_PX).asinh() / 3, shares, 2 * near, 3 * tall, ~boxes[..., :1].isnan()], dim=-1
    ).nan_to_num()


def _places(raw: Tensor, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
    marks = batch.marks[:, :, None, None]
    weights = raw[..., 0].masked_fill(marks[..., 0].isnan(), -1e4).log_softmax(dim=-1)
    low, high = marks.nan_to_num().chunk(2, dim=-1)
    reach = (high - low) / 2 + MARGIN_PX
    spreads = MIN_SPREAD * batch.frame.norm(dim=-1)[:, :, None, None, None]
    spreads = spreads + reach.mean(dim=-1) / 4 * raw[..., 3].clamp(max=5).exp()
    return weights, (low + high) / 2 + reach * raw[..., 1:3].tanh(), spreads
