"""What the trace says of each event: where the pointer came to rest, and how the change unfolded."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pegasus.boundaries.protocol import FLAGS
from pegasus.boundaries.regions import MAX_BOXES
from pegasus.geometry import Box, hull
from pegasus.tokens.steps import RecordedEvent

# Places that an action may lie at or near. A point is a box with no area.
POINTER_MARKS = ("pointer", "rest", "release", "earlier")
MARKS = (*POINTER_MARKS, "first", "last", "prior", "nearest", *(f"box{index}" for index in range(MAX_BOXES)))
# Each cue with its unit: differences much below that do not matter, and far above it only ratios do.
POINTER_CUES = {
    "rested_s": 0.3,
    "left_s": 0.2,
    "approached": 1,
    "earlier_rested_s": 0.3,
    "moved_along": 1,
    "dragged": 1,
}
CUES = POINTER_CUES | {
    **{"gap_s": 0.3, "duration_s": 0.2, "pause_s": 0.2, "pause_at_s": 0.3, "peak_at_s": 0.2, "moments": 2},
    **{"keystrokes": 1, "scrolls": 1, "scroll_px": 40, "first_score": 4, "last_score": 4, "peak_score": 4},
    **{"first_fill": 0.5, "last_fill": 0.5, "first_ink": 0.3, "last_ink": 0.3, "ink": 0.5},
    **dict.fromkeys((*FLAGS, "continuing", "sequel"), 1),
    **dict.fromkeys(("like_caption", "whole_frame", "since_edit_s"), 0.3),
    "edits_nearby": 1,
}
SHAKE_PX = 12  # a pointer's tip shifts by less when the hand shakes or its shape changes
REST_S = 0.15
APPROACH_PAUSE_S = 0.5  # movements closer than this are one approach
NEARBY_S = 20.0
SLACK_S = 0.01  # the trace's times are float32


class PointerPath(NamedTuple):
    """The places at which the pointer was seen, each further than a shake from the one before."""

    arrived_s: np.ndarray  # (places,)
    points: np.ndarray  # (places, 2); NaN while it was lost

    @classmethod
    def of(cls, trace: np.ndarray) -> PointerPath:
        places = [(-math.inf, math.nan, math.nan)]
        for time_s, x, y in trace[["time_s", "pointer_x", "pointer_y"]].tolist():
            if math.isnan(x) != math.isnan(places[-1][1]) or math.dist((x, y), places[-1][1:]) > SHAKE_PX:
                places.append((time_s, x, y))
        return cls(np.array(places)[:, 0], np.array(places)[:, 1:])

    def index_at(self, time_s: float) -> int:
        return int(np.searchsorted(self.arrived_s, time_s + SLACK_S)) - 1

    def at(self, time_s: float) -> np.ndarray:
        return self.points[self.index_at(time_s)]

    def rest_before(self, time_s: float, earliest_s: float) -> int:
        """Where it last paused. A drag has left that place by the time that it shows."""
        latest = index = self.index_at(time_s)
        stays_s = time_s - self.arrived_s[index]
        while index and stays_s < REST_S and self.arrived_s[index] > earliest_s:
            index -= 1
            stays_s = self.arrived_s[index + 1] - self.arrived_s[index]
        return index if self.arrived_s[index] > earliest_s else latest

    def set_off_s(self, time_s: float) -> float:
        """When it began the approach that brought it to where it is at `time_s`."""
        index = self.index_at(time_s)
        while index > 1 and self.arrived_s[index] - self.arrived_s[index - 1] < APPROACH_PAUSE_S:
            index -= 1
        return float(self.arrived_s[index])


def changes_between(trace: np.ndarray, times_s: np.ndarray, start_s: float, end_s: float) -> np.ndarray:
    """The moments with a change that counts. `times_s` are the trace's own, contiguous."""
    moments = trace[slice(*np.searchsorted(times_s, [start_s - SLACK_S, end_s + SLACK_S]))]
    return moments[~np.isnan(moments["x0"])]


def event_clues(events: Sequence[RecordedEvent], trace: np.ndarray, frame: Box) -> tuple[np.ndarray, np.ndarray]:
    """(events, marks, 4) boxes in pixels and (events, cues) values, with NaN for what is unknown."""
    path, times_s = PointerPath.of(trace), trace["time_s"].astype(float)
    edits_s = np.array([event.end_s for event in events if event.flags])
    marks: list[dict[str, ArrayLike]] = []
    cues: list[dict[str, float]] = []
    for event, previous in zip(events, [None, *events], strict=False):
        changes = changes_between(trace, times_s, event.start_s, event.end_s)
        pointer_marks, pointer_cues = _pointer_clues(event, previous, path, changes)
        own = {f"box{index}": box for index, box in enumerate(event.boxes)}
        if event.pointer and event.boxes:
            own["nearest"] = event.boxes[np.argmin([box.gap_to(event.pointer) for box in event.boxes])]
        if len(changes):
            own["first"], own["last"] = changes[["x0", "y0", "x1", "y1"]][[0, -1]].tolist()
        marks.append(pointer_marks | own | ({"prior": marks[-1]["last"]} if marks and "last" in marks[-1] else {}))
        pointer_cues["earlier_rested_s"] = np.minimum(cues[-1].get("rested_s", math.nan), REST_S) if cues else math.nan
        cues.append(
            pointer_cues
            | _timing_cues(event, previous)
            | _editing_cues(event, frame, edits_s)
            | (_change_cues(changes) if len(changes) else {})
        )
    return clue_arrays(marks, cues)


def clue_arrays(marks: list[dict[str, ArrayLike]], cues: list[dict[str, float]]) -> tuple[np.ndarray, np.ndarray]:
    boxes = [[np.resize(each.get(name, [math.nan]), 4) for name in MARKS] for each in marks]
    values = [[each.get(name, math.nan) for name in CUES] for each in cues]
    return np.array(boxes, np.float32).reshape(-1, len(MARKS), 4), np.array(values, np.float32).reshape(-1, len(CUES))


def _pointer_clues(
    event: RecordedEvent, previous: RecordedEvent | None, path: PointerPath, changes: np.ndarray
) -> tuple[dict[str, ArrayLike], dict[str, float]]:
    earlier_s = previous.start_s if previous else 0.0
    rest, now = path.rest_before(event.start_s, earlier_s), path.index_at(event.start_s)
    marks = {
        "pointer": event.pointer or [math.nan],
        "rest": path.points[rest].tolist(),
        "release": path.at(event.end_s + REST_S).tolist(),
        "earlier": path.at(previous.end_s if previous else 0.0).tolist(),
    }
    if math.isnan(marks["rest"][0]):
        return marks, {}
    moved = np.isin(changes["time_s"], path.arrived_s[now : path.index_at(event.end_s) + 1])
    return marks, {
        "rested_s": min(event.start_s - path.arrived_s[rest], 3.0),
        "left_s": event.start_s - path.arrived_s[rest + 1] + REST_S if rest < now else 0.0,
        "approached": path.arrived_s[now] > (previous.end_s if previous else 0.0),
        "moved_along": int(moved.sum()),
        "dragged": changes["dragged"].sum(),
    }


def _timing_cues(event: RecordedEvent, previous: RecordedEvent | None) -> dict[str, float]:
    return {
        "gap_s": min(event.start_s - previous.end_s, 2.0) if previous else 2.0,
        "duration_s": event.end_s - event.start_s,
        "continuing": event.continuing,
        "sequel": bool(previous and previous.continuing),
        **{flag: flag in event.flags for flag in FLAGS},
    }


def _editing_cues(event: RecordedEvent, frame: Box, edits_s: np.ndarray) -> dict[str, float]:
    """Captions come centred and low. A cut or a zoom reaches every edge, where an action spares the bars."""
    x0, y0, x1, y1 = np.divide(hull(event.boxes or [frame]), frame[2:] * 2)
    is_low_line = y0 > 0.7 and y1 - y0 < 0.17 and 0.1 < x1 - x0 < 0.95
    # Where an editor has been at work, more events have no action, and after a cut the codec has to catch up.
    first, earlier, stop = np.searchsorted(edits_s, event.start_s + np.array([-NEARBY_S, 0, NEARBY_S]))
    return {
        "edits_nearby": min(stop - first, 3),
        "since_edit_s": min(event.start_s - edits_s[earlier - 1], 2.0) if earlier else 2.0,
        "like_caption": is_low_line * math.exp(-abs(x0 + x1 - 1) / 0.03),
        "whole_frame": math.exp(-(2 + x0 + y0 - x1 - y1) / 0.04),
    }


def _change_cues(changes: np.ndarray) -> dict[str, float]:
    since_s = changes["time_s"] - changes["time_s"][0]
    pauses_s = np.diff(since_s, prepend=0)
    return {
        "moments": len(changes),
        "pause_s": pauses_s.max(),
        "pause_at_s": since_s[pauses_s.argmax()],
        "peak_at_s": since_s[changes["score"].argmax()],
        "peak_score": changes["score"].max(),
        "keystrokes": changes["keystrokes"].sum(),
        "scrolls": np.count_nonzero(changes["scroll_px"]),
        "scroll_px": changes["scroll_px"].sum(),
        "ink": np.nansum(changes["ink"]),
        **{
            f"{end}_{name}": changes[name][index]
            for end, index in (("first", 0), ("last", -1))
            for name in ("score", "fill", "ink")
        },
    }
