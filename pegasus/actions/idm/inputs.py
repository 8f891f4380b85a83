"""What the IDM reads: a run of steps, each with its tokens and clues. A step is an event, or for a baseline a frame."""

from collections import abc
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pegasus.actions.idm.clues import event_clues
from pegasus.recording import Recording
from pegasus.store.sequence import DELTA, GRID, Sequence


class Batch(NamedTuple):
    """Windows of steps. Their tokens are laid end to end, since steps differ tenfold in how many they have."""

    marks: Tensor  # (B, W, marks, 4) pixels
    cues: Tensor  # (B, W, cues)
    frame: Tensor  # (B, W, 2) width and height
    changes: Tensor  # (N, 256)
    kind: Tensor  # (N,)
    box: Tensor  # (N, 4) pixels
    step: Tensor  # (N,) into B * W


@dataclass(frozen=True)
class Steps:
    span_s: np.ndarray  # (S, 2)
    marks: np.ndarray
    cues: np.ndarray
    frame: np.ndarray
    token_span: np.ndarray  # (S, 2): each step's first and last row, the last excluded, in the arrays below
    changes: np.ndarray  # (N, 256) float16: a delta, or a cell's token less its previous one
    kind: np.ndarray
    box: np.ndarray

    def __len__(self) -> int:
        return len(self.span_s)

    @classmethod
    def of_events(cls, recording: Recording) -> Steps:
        span_s = np.array([(event.start_s, event.end_s) for event in recording.events]).reshape(-1, 2)
        sequence = recording.sequence("compact")
        return cls.of_sequence(sequence, span_s, *event_clues(recording.events, recording.trace, sequence.grid.frame))

    @classmethod
    def of_sequence(cls, sequence: Sequence, span_s: np.ndarray, marks: np.ndarray, cues: np.ndarray) -> Steps:
        """A step for each of the sequence's events. Only changes are kept: looks would tie it to applications."""
        changes = sequence.tokens.astype(np.float16)
        for slot in range(len(sequence.grid)):
            rows = np.flatnonzero((sequence.kind_index == GRID) & (sequence.slot == slot))
            changes[rows[1:]] = np.diff(sequence.tokens[rows], axis=0)
        kept = np.isin(sequence.kind_index, (GRID, DELTA)) & (sequence.event >= 0)
        edges = np.searchsorted(sequence.event[kept], np.arange(len(span_s) + 1))
        frame = np.tile(np.array(sequence.grid.frame[2:], np.float32), (len(span_s), 1))
        tokens = changes[kept], sequence.kind_index[kept], sequence.box[kept].astype(np.float32)
        return cls(span_s, marks, cues, frame, np.column_stack([edges[:-1], edges[1:]]), *tokens)

    @classmethod
    def joined(cls, parts: abc.Sequence[Steps]) -> Steps:
        arrays = {field.name: np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)}
        offsets = np.cumsum([0, *(len(part.changes) for part in parts[:-1])])
        arrays["token_span"] += np.repeat(offsets, list(map(len, parts)))[:, None]
        return cls(**arrays)

    def batch(self, windows: np.ndarray, device: torch.device) -> Batch:
        """`windows` is (B, W) indices of steps."""
        first, stop = self.token_span[windows.ravel()].T
        step = np.repeat(np.arange(windows.size), stop - first)
        rows = np.arange(len(step)) + (stop - np.cumsum(stop - first))[step]
        arrays = (
            self.marks[windows],
            self.cues[windows],
            self.frame[windows],
            self.changes[rows],
            self.kind[rows],
            self.box[rows],
            step,
        )
        batch = Batch(*(torch.from_numpy(array).to(device) for array in arrays))
        return batch._replace(changes=batch.changes.float())
