"""A bounded bank of events, each found by a unit vector: its route. Narration and question answering both keep one."""

from dataclasses import dataclass

import numpy as np


def unit(vectors: np.ndarray) -> np.ndarray:
    vectors = np.asarray(vectors, np.float32)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


@dataclass(eq=False)
class Slot[T]:
    route: np.ndarray
    start_s: float
    end_s: float
    utility: float
    payload: T

    def absorb(self, other: Slot[T], rate: float, payload: T) -> None:
        self.route, self.payload = unit((1 - rate) * self.route + rate * other.route), payload
        self.end_s, self.utility = max(self.end_s, other.end_s), max(self.utility, other.utility)


class Bank[T]:
    """When it is full, it evicts the event that is least useful and least alone in time."""

    def __init__(self, capacity: int, spacing_weight: float) -> None:
        self.capacity, self._spacing_weight = capacity, spacing_weight
        self.slots: list[Slot[T]] = []  # oldest first

    def cosines(self, vectors: np.ndarray) -> np.ndarray:
        """(..., width) to (..., slots)."""
        return unit(vectors) @ np.array([slot.route for slot in self.slots]).reshape(-1, vectors.shape[-1]).T

    def append(self, slot: Slot[T]) -> None:
        self.slots.append(slot)
        if len(self.slots) <= self.capacity:
            return
        middles_s = np.array([(each.start_s + each.end_s) / 2 for each in self.slots])
        order = np.argsort(middles_s, kind="stable")
        gaps_s = np.diff(middles_s[order], prepend=-np.inf, append=np.inf)
        spacing = np.empty(len(order))
        # In units of the even spacing, or over hours the seconds would outweigh any utility.
        spacing[order] = np.minimum(gaps_s[:-1], gaps_s[1:]) * len(order) / max(np.ptp(middles_s), 1e-9)
        del self.slots[int(np.argmin([each.utility for each in self.slots] + self._spacing_weight * spacing))]

    def retrieve(self, query: np.ndarray, count: int) -> list[Slot[T]]:
        """The most similar events, oldest first."""
        return [self.slots[index] for index in np.sort(np.argsort(-self.cosines(query), kind="stable")[:count])]


class EventMemory[T](Bank[T]):
    """Event-VStream's memory: an event much like the last is merged into it, and any other is appended."""

    def __init__(self, capacity: int = 512, merge_above: float = 0.95, merge_rate: float = 0.3) -> None:
        super().__init__(capacity, spacing_weight=0.2)
        self._merge_above, self._merge_rate = merge_above, merge_rate

    def remember(self, embedding: np.ndarray, start_s: float, end_s: float, payload: T) -> None:
        cosines = self.cosines(embedding)
        slot = Slot(unit(embedding), start_s, end_s, 1 - float(cosines.max(initial=0)), payload)
        if self.slots and cosines[-1] > self._merge_above:
            self.slots[-1].absorb(slot, self._merge_rate, payload)
        else:
            self.append(slot)
