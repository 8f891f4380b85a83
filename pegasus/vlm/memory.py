"""KeyRec's memory: a cache of the latest visual tokens and a bank of events. Writing never sees a question."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from scipy.special import softmax

from pegasus.errors import StoreError
from pegasus.vlm.bank import Bank, Slot, unit
from pegasus.vlm.routing import Profile, State
from pegasus.vlm.selection import Candidates, choose
from pegasus.vlm.views import View

MEMORY_VERSION = 1
MERGE_ABOVE, MERGE_WITHIN_S, MERGE_RATE = 0.75, 2.0, 0.2
SPACING_WEIGHT = 0.2


class Block(NamedTuple):
    tokens: np.ndarray  # (n, width) float16, as the language model receives them
    views: np.ndarray  # (n, 5): the time and the box that each came from

    def select(self, rows: np.ndarray | slice) -> Block:
        return Block(self.tokens[rows], self.views[rows])

    def then(self, other: Block) -> Block:
        return Block(*map(np.concatenate, zip(self, other, strict=True)))


@dataclass(frozen=True)
class MemorySettings:
    event_tokens: int = 32
    events: int = 512
    recent_tokens: int = 1024


class About(msgspec.Struct):
    version: int
    settings: MemorySettings
    model: str
    source: str  # names what has been written, so that a changed video is noticed and a growing store is continued
    written: int = 0  # frames and crops
    duration_s: float = 0.0


class VisualMemory:
    def __init__(self, about: About, width: int) -> None:
        self.about = about
        self.bank: Bank[Block] = Bank(about.settings.events, SPACING_WEIGHT)
        self.recent = Block(np.empty((0, width), np.float16), np.empty((0, 5)))

    def write(self, tokens: np.ndarray, view: View) -> None:
        """Take one picture's (n, width) tokens."""
        size, slots = self.about.settings.event_tokens, self.bank.slots
        block = Block(tokens.astype(np.float16), np.tile([view.time_s, *view.box], (len(tokens), 1)).astype(float))
        novelty = 1 - self.bank.cosines(tokens).max(axis=1) if slots else np.ones(len(tokens))
        # Against an empty bank all tokens tie, and the first few would show only the top of the picture.
        rows = np.sort(np.argsort(-novelty, kind="stable")[:size]) if slots else _spread(len(tokens), size)
        route = unit(softmax(novelty[rows]) @ tokens[rows].astype(np.float32))
        new = Slot(route, view.time_s, view.time_s, float(novelty[rows].mean()), block.select(rows))
        cosines = self.bank.cosines(route)
        like = slots[int(cosines.argmax())] if slots and cosines.max() >= MERGE_ABOVE else None
        if like and 0 <= view.time_s - like.end_s <= MERGE_WITHIN_S:
            joined = like.payload.then(new.payload)
            like.absorb(new, MERGE_RATE, joined.select(_spread(len(joined.tokens), size)))
        else:
            self.bank.append(new)
        self.recent = self.recent.then(block).select(slice(-self.about.settings.recent_tokens, None))
        self.about.written += 1

    def read(self, question: str, query: np.ndarray, state: State, profile: Profile, budget: int) -> list[Block]:
        """Whole events in time order, then the newest tokens, picture by picture. Reading changes nothing."""
        slots = self.bank.slots
        times_s, costs = (
            np.array([slot.start_s for slot in slots]),
            np.array([len(slot.payload.tokens) for slot in slots], int),
        )
        chosen = choose(Candidates(times_s, costs, self.bank.cosines(query)), question, state, profile, budget)
        recent = self.recent.select(slice(max(len(self.recent.tokens) - (budget - costs[chosen].sum()), 0), None))
        pictures = [recent.select(recent.views[:, 0] == time_s) for time_s in np.unique(recent.views[:, 0])]
        return [slots[index].payload for index in chosen] + pictures

    def to_bytes(self) -> bytes:
        slots, width = self.bank.slots, self.recent.tokens.shape[1]
        tokens, views = map(np.concatenate, zip(*(slot.payload for slot in slots), self.recent, strict=True))
        arrays = {
            "tokens": tokens,
            "views": views,
            "routes": np.array([slot.route for slot in slots], np.float32).reshape(-1, width),
            "slots": np.array([(each.start_s, each.end_s, each.utility, len(each.payload.tokens)) for each in slots]),
        }
        return save(arrays, {"pegasus_memory": msgspec.json.encode(self.about).decode()})

    @classmethod
    def load(cls, path: Path) -> VisualMemory:
        try:
            with safe_open(path, "np") as file:
                about = msgspec.json.decode((file.metadata() or {})["pegasus_memory"], type=About)
                tokens, views, routes, slots = map(file.get_tensor, ("tokens", "views", "routes", "slots"))
            if about.version != MEMORY_VERSION:
                raise StoreError(f"{path}: a memory of version {about.version} needs a newer Pegasus")
            memory, rest = cls(about, tokens.shape[1]), Block(tokens, views)
            for route, (start_s, end_s, utility, count) in zip(routes, slots.tolist(), strict=True):
                memory.bank.slots.append(Slot(route, start_s, end_s, utility, rest.select(slice(int(count)))))
                rest = rest.select(slice(int(count), None))
        except (OSError, KeyError, ValueError, IndexError, SafetensorError, msgspec.MsgspecError) as error:
            raise StoreError(f"{path}: not a memory as `pegasus ask` wrote it; move it away first") from error
        memory.recent = rest
        return memory


def _spread(count: int, kept: int) -> np.ndarray:
    return np.floor(np.linspace(0, count - 1, min(kept, count)) + 0.5).astype(int)
