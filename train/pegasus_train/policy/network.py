"""The policy: the IDM's network made causal, a goal before its steps, and a head that points at the latest grid."""

import re
import zlib
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple, get_args

import numpy as np
import torch
from torch import Tensor, nn

from pegasus.actions.idm.clues import clue_arrays
from pegasus.actions.idm.inputs import Steps
from pegasus.actions.idm.network import CLASSES, Network
from pegasus.actions.keys import KEYS
from pegasus.actions.log import Action
from pegasus.geometry import Box
from pegasus.tokens.grid import Grid
from pegasus.tokens.settings import TokenSettings
from pegasus.tokens.steps import TOKEN_WIDTH
from pegasus_train.policy.observing import Observation
from pegasus_train.policy.tasks import HEIGHT, WIDTH

GRID = Grid.fit(Box(0, 0, WIDTH, HEIGHT), TokenSettings())
QUOTED = re.compile(r'"([^"]*)"')
PHRASE_BUCKETS, PHRASE_WIDTH = 1024, 32
PLACE_WIDTH, BLOCKS = 128, 2
EDGE_BINS, EDGE_BIN_PX = 16, 8  # on either side
LATTICE = 10  # places along a cell's side
PRESSED = ("enter", "esc", "tab", "backspace", "up", "down", "left", "right")
Kind = Literal["click", "right_click", "drag", "scroll", "type", "key"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Intent(NamedTuple):
    types: Tensor  # (B, CLASSES) logits
    keys: Tensor
    scroll: Tensor  # (B, 2) asinh of the notches
    places: Tensor  # (B, 2, rows, columns) logits over the lattice, for the start and the end


class Policy(nn.Module):
    def __init__(self, idm: Network) -> None:
        super().__init__()
        self.idm, width = idm, idm.order.shape[1]
        self.phrases = nn.EmbeddingBag(PHRASE_BUCKETS, PHRASE_WIDTH)
        self.goal = nn.Sequential(nn.LayerNorm(PHRASE_WIDTH), nn.Linear(PHRASE_WIDTH, width))
        self.whiten = nn.Linear(TOKEN_WIDTH, TOKEN_WIDTH).requires_grad_(False)
        self.cell = nn.Sequential(nn.Dropout(0.2), nn.Linear(TOKEN_WIDTH, PLACE_WIDTH))
        self.cell_places = nn.Parameter(torch.randn(GRID.rows, GRID.columns, PLACE_WIDTH) * 0.3)
        self.steer = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, (BLOCKS + 1) * 2 * PLACE_WIDTH))
        self.neighbours = nn.ModuleList(nn.Conv2d(PLACE_WIDTH, PLACE_WIDTH, 3, padding=1) for _ in range(BLOCKS))
        self.overall = nn.ModuleList(nn.Linear(PLACE_WIDTH, PLACE_WIDTH) for _ in range(BLOCKS))
        self.point = nn.Linear(PLACE_WIDTH, 2 * (1 + 2 * LATTICE))
        self.from_edges = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 4 * (2 * EDGE_BINS + 1)))

    def forward(self, goals: Sequence[str], seen: Sequence[Observation]) -> Intent:
        phrases = [_phrases(goal) for goal in goals]
        offsets = np.cumsum([0, *map(len, phrases[:-1])])
        goal = self.goal(self.phrases(torch.tensor(np.concatenate(phrases)), torch.tensor(offsets)))[:, None]
        hidden = torch.empty_like(goal[:, 0], dtype=torch.float32)
        is_first = np.array([not len(each.history) for each in seen])
        for rows in (np.flatnonzero(is_first), np.flatnonzero(~is_first)):  # apart, so that first steps need no padding
            if len(rows):
                hidden[rows] = self._read(goal[rows], [seen[row].history for row in rows.tolist()]).float()
        types, keys, _, scroll, *_ = (output[:, 0] for output in self.idm.outputs(hidden))
        cells = torch.from_numpy(np.stack([each.cells for each in seen])).float()
        hidden = hidden + goal[:, 0]
        return Intent(types, keys, scroll, self._places(cells, hidden) + self._beside_change(seen, hidden)[:, None])

    def _beside_change(self, seen: Sequence[Observation], hidden: Tensor) -> Tensor:
        """(B, rows, columns) logits, by distance from each edge of the largest box so far, such as a menu's."""
        boxes = torch.from_numpy(np.stack([_largest_box(each.history) for each in seen]))
        tables = self.from_edges(hidden).float().view(len(seen), 4, -1) * ~boxes[..., None].isnan()
        lattice_px = lattice_shares() * torch.tensor([WIDTH, HEIGHT])
        lines_px = [lattice_px[0, :, 0], lattice_px[:, 0, 1]] * 2
        bins = [
            ((line - boxes[:, edge, None].nan_to_num()) / EDGE_BIN_PX).round() for edge, line in enumerate(lines_px)
        ]
        left, top, right, bottom = (
            tables[:, edge].gather(1, own.clamp(-EDGE_BINS, EDGE_BINS).long() + EDGE_BINS)
            for edge, own in enumerate(bins)
        )
        return (left + right)[:, None] + (top + bottom)[:, :, None]

    def _read(self, goal: Tensor, histories: list[Steps]) -> Tensor:
        """Shorter histories are filled out with a blank step, which the causal mask hides from their last."""
        counts = np.array(list(map(len, histories)))
        order = np.arange(counts.max())
        windows = np.where(order < counts[:, None], (counts.cumsum() - counts)[:, None] + order, counts.sum())
        steps = self.idm.embed(Steps.joined([*histories, _BLANK]).batch(windows, goal.device))
        return self.idm.read(torch.cat([goal, goal + steps], dim=1), causal=True)[np.arange(len(counts)), counts]

    def _places(self, cells: Tensor, hidden: Tensor) -> Tensor:
        features = self.cell(self.whiten(cells)).unflatten(1, (GRID.rows, GRID.columns)) + self.cell_places
        steering = self.steer(hidden).view(len(cells), BLOCKS + 1, 2, 1, 1, PLACE_WIDTH)

        def steered(features: Tensor, block: int) -> Tensor:
            normal = nn.functional.layer_norm(features, [PLACE_WIDTH])
            return nn.functional.gelu(normal * (1 + steering[:, block, 0]) + steering[:, block, 1])

        for block, (neighbours, overall) in enumerate(zip(self.neighbours, self.overall, strict=True)):
            active = nn.functional.dropout(steered(features, block), 0.1, self.training)
            near = neighbours(active.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
            features = features + near + overall(active.mean(dim=(1, 2), keepdim=True))
        # Across and down are scored apart, so that what is learnt of one serves at any value of the other.
        cell, across, down = (
            self.point(steered(features, BLOCKS)).float().unflatten(-1, (2, -1)).split([1, LATTICE, LATTICE], -1)
        )
        logits = cell[..., None] + down.log_softmax(-1)[..., None] + across.log_softmax(-1)[..., None, :]
        return logits.permute(0, 3, 1, 4, 2, 5).reshape(len(cells), 2, GRID.rows * LATTICE, GRID.columns * LATTICE)

    @torch.inference_mode()
    def act(self, goal: str, seen: Observation) -> Action:
        """Typing copies what the goal quotes."""
        intent, text = self([goal], [seen]), "".join(QUOTED.findall(goal))
        kind = max(
            (kind for kind in KINDS if text or kind != "type"),
            key=lambda kind: float(intent.types[0, CLASSES.index(kind)]),
        )
        if kind == "type":
            return Action("type", 0, 0, text=text)
        if kind == "key":
            return Action("key", 0, 0, key=max(PRESSED, key=lambda key: float(intent.keys[0, KEYS.index(key)])))
        # The place with the most probability around it, not the single likeliest.
        chances = intent.places[0].flatten(1).softmax(dim=1).view_as(intent.places[0])
        best = nn.functional.avg_pool2d(chances, 3, stride=1, padding=1).add(chances / 9).flatten(1).argmax(dim=1)
        (x, y), (x_end, y_end) = lattice_shares().flatten(0, 1)[best].tolist()
        notches = round(float(intent.scroll[0, 1].clamp(-3, 3).sinh())) or 1
        if kind == "drag":
            return Action(kind, 0, 0, x, y, x_end, y_end)
        return Action(kind, 0, 0, x, y, dy=notches * (kind == "scroll"))


def lattice_shares() -> Tensor:
    """(rows, columns, 2): each place's x and y, as shares of the frame."""
    across, down = ((torch.arange(cells * LATTICE) + 0.5) / (cells * LATTICE) for cells in (GRID.columns, GRID.rows))
    return torch.stack(torch.meshgrid(across, down, indexing="xy"), dim=-1)


def _largest_box(history: Steps) -> np.ndarray:
    """NaN if there is none, as with frames."""
    boxes = np.concatenate([_BLANK.marks, history.marks]).reshape(-1, 4)
    return boxes[np.nan_to_num((boxes[:, 2:] - boxes[:, :2]).prod(axis=1)).argmax()]


def _phrases(goal: str) -> list[int]:
    words = ["", *re.findall(r"\w+", QUOTED.sub("", goal).lower()), ""]
    return [zlib.crc32(" ".join(pair).encode()) % PHRASE_BUCKETS for pair in pairwise(words)]


_BLANK = Steps(
    np.zeros((1, 2)),
    *clue_arrays([{}], [{}]),
    np.ones((1, 2), np.float32),
    np.zeros((1, 2), int),
    np.zeros((0, TOKEN_WIDTH), np.float16),
    np.zeros(0, np.uint8),
    np.zeros((0, 4), np.float32),
)
