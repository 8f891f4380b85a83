"""An encoded recording, as users hold it."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pegasus.errors import StoreError
from pegasus.locations import Where, locate
from pegasus.store.budget import trim
from pegasus.store.format import Record
from pegasus.store.layouts import Layout
from pegasus.store.pixels import settled_picture
from pegasus.store.reader import StoreReader
from pegasus.store.sequence import Sequence, build_sequence, step_range
from pegasus.store.tables import read_events, read_trace
from pegasus.tokens.steps import RecordedEvent

if TYPE_CHECKING:
    from pegasus.vlm.evidence import Evidence


class Recording:
    """Arrays are read, and checked, as they are needed."""

    def __init__(self, path: Where) -> None:
        self.path: Path = locate(path)
        self.store = StoreReader(self.path)

    def __repr__(self) -> str:
        return f"Recording({str(self.path)!r}, {self.duration_s:.1f} s, {self.record.counts.events} events)"

    def _repr_html_(self) -> str:
        from pegasus.viewer import notebook_html

        return notebook_html(self)

    @property
    def record(self) -> Record:
        """The source, settings, model and counts."""
        return self.store.record

    @property
    def duration_s(self) -> float:
        return self.record.duration_s

    @property
    def size(self) -> tuple[int, int]:
        """The displayed width and height, which boxes refer to."""
        return self.store.grid.width, self.store.grid.height

    @property
    def partial(self) -> bool:
        """Whether a part of the video is missing, because it was damaged or its writer has not finished."""
        return self.record.state != "complete"

    @cached_property
    def events(self) -> list[RecordedEvent]:
        return [event for event in read_events(self.store.read("steps")) if event]

    @cached_property
    def trace(self) -> np.ndarray:
        """The detector's score, the pointer and the main change, for each tenth of a second with any to show."""
        return read_trace(self.store)

    @property
    def event_embeddings(self) -> np.ndarray:
        """(events, width) float16: in the natural domain, the frames up to each event, pooled towards it."""
        if "pooled" not in self.record.arrays:
            raise StoreError(f"{self.path}: only the natural domain has event embeddings")
        return self.store.read("pooled")

    def sequence(
        self,
        layout: Layout = "full",
        *,
        start_s: float | None = None,
        end_s: float | None = None,
        max_tokens: int | None = None,
    ) -> Sequence:
        """The whole grid as it stood at `start_s`, then the steps that start from then until before `end_s`."""
        first, stop = step_range(self.store.read("steps"), start_s, end_s)
        sequence = build_sequence(self.store, self.store.grid, self.store.basis, layout, first, stop, start_s)
        return sequence if max_tokens is None else trim(sequence, max_tokens)

    def reconstruct(self, time_s: float) -> np.ndarray:
        """The settled screen at that time, as (height, width, 3) uint8 RGB. It needs the pixel layer."""
        return settled_picture(self.store, time_s).rgb()

    def frames_for(
        self, question: str, max_tokens: int = 4096, *, token_px: int = 28, video: Where | None = None
    ) -> list[Evidence]:
        """Frames and crops that bear on a question, in time order. A token covers `token_px` by `token_px` pixels."""
        from pegasus.vlm.evidence import Chooser

        chooser = Chooser(self, token_px=token_px)
        return chooser.evidence(chooser.views(question, max_tokens), locate(video) if video else None)

    def verify(self) -> None:
        """Check every chunk. Damage raises `StoreError`."""
        self.store.verify()


def load(path: Where) -> Recording:
    """Open a store, at a path or an fsspec URL."""
    return Recording(path)
