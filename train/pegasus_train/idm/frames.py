"""The baselines' inputs: every cell's token, the pointer and the time, for frames at a fixed rate."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from pegasus.actions.idm.clues import PointerPath, clue_arrays
from pegasus.actions.idm.inputs import Steps
from pegasus.actions.labels import read_trajectory
from pegasus.actions.placing import Entry
from pegasus.batch.run import encode
from pegasus.batch.sources import find_video
from pegasus.boundaries.protocol import Event
from pegasus.boundaries.regions import MAX_BOXES
from pegasus.recording import Recording
from pegasus.store.sequence import GRID
from pegasus.video.picture import Frame, Picture
from pegasus.video.sampling import TIME_SLACK_S

DENSE_FPS = 2
REACTION_S = 0.1  # an action this shortly before a frame shows in the next


class EveryFrame:
    """A detector that reports each sampled frame as an event with no boxes, so that only its cells are encoded."""

    def __init__(self, fps: int = DENSE_FPS) -> None:
        self._fps = fps
        self._sampled: Frame | None = None

    def push(self, frame: Picture, time_s: float) -> list[Event]:
        events = []
        self._sampled = self._sampled or Frame(time_s, frame)
        while (due_s := self._sampled.time_s + 1 / self._fps) <= time_s + TIME_SLACK_S:
            before, self._sampled = self._sampled, Frame(due_s, frame if due_s > time_s - TIME_SLACK_S else self._shown)
            events.append(Event(before.time_s, due_s, (), before, self._sampled))
        self._shown: Picture = frame
        return events

    def flush(self) -> list[Event]:
        return []


def dense_recording(recording: Recording, folder: Path, video: Path | None) -> Recording:
    """The same video with every frame at `DENSE_FPS` encoded, kept in `folder`."""
    source = recording.record.source
    found = find_video(recording.path, source, video)
    assert source
    store = folder / f"{source.sha256[:16]}-{recording.record.heads}.zarr"
    return Recording(store) if store.exists() else encode(found, store, detector=EveryFrame())


def frame_steps(recording: Recording, dense: Recording, fps: int) -> Steps:
    """The pointer is the screen detector's, as for events. A frame's marks are its most changed cells."""
    stride, sequence, path = DENSE_FPS // fps, dense.sequence("full"), PointerPath.of(recording.trace)
    sequence = sequence.select(np.flatnonzero((sequence.kind_index == GRID) & (sequence.step % stride == 0)))
    sequence = replace(sequence, event=sequence.step // stride - 1)
    cells = sequence.tokens.reshape(-1, len(sequence.grid), sequence.tokens.shape[1])
    span_s = (np.arange(len(cells) - 1)[:, None] + np.arange(2)) / fps
    marks: list[dict[str, ArrayLike]] = []
    for (start_s, end_s), moved in zip(span_s, np.linalg.norm(np.diff(cells, axis=0), axis=2), strict=True):
        changed = [cell for cell in np.argsort(-moved)[:MAX_BOXES] if moved[cell]]
        boxes = {f"box{index}": sequence.grid.cells[cell] for index, cell in enumerate(changed)}
        marks.append(
            {"pointer": path.at(end_s), "rest": path.at(start_s), "earlier": path.at(start_s - 1 / fps)} | boxes
        )
    return Steps.of_sequence(sequence, span_s, *clue_arrays(marks, [{"duration_s": 1 / fps}] * len(marks)))


def frame_entries(recording: Recording, steps: Steps) -> list[Entry]:
    """Each action that had an event goes to the frame in which it would first show."""
    entries = [Entry(index, "none", start_s) for index, start_s in enumerate(steps.span_s[:, 0].tolist())]
    for action in (
        action for entry in read_trajectory(recording.path) if entry.event is not None for action in entry.actions
    ):
        first, last = np.searchsorted(steps.span_s[:, 1], [action.time_s + REACTION_S, action.end_s])
        for entry in entries[first : first + 1]:
            entry.label, entry.actions = "action", [*entry.actions, action]
        for entry in entries[first + 1 : last + 1]:
            entry.label = "continued"
    return entries


def without_embeddings(steps: Steps) -> Steps:
    """Only the clues: the pointer, the boxes and the timing."""
    return replace(steps, token_span=np.zeros_like(steps.token_span))
