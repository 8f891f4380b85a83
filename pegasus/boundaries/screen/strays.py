"""A pointer too faint or too changeable to be tracked still gives itself away: it hops, and leaves nothing behind."""

import math
from collections.abc import Sequence
from itertools import combinations, pairwise

import cv2
import numpy as np

from pegasus.boundaries.screen.steps import Blob, Role, Step
from pegasus.geometry import Box

MAX_SIDE_PX = 128
WINDOW_S = 0.7
HOP_S = 0.11  # the longest that a travelling pointer stays in one place
MIN_TRAVEL_PX = 30


def mark_strays(step: Step, around: Sequence[Step], busy: list[Box]) -> None:
    """Give the pointer's role to the blobs of an untracked flight through this step, earlier and later ones too."""
    if not any(blob.role is Role.ACTION and blob.box.side <= MAX_SIDE_PX for blob in step.blobs):
        return
    near = [other for other in around if abs(other.time_s - step.time_s) <= WINDOW_S]
    small = [found for other in near if (found := _small_blobs(other, busy))]
    gap_s = max(HOP_S, 1.5 * step.interval_s)
    hops = [
        (old, new)
        for earlier, later in pairwise(small)
        if later[0].time_s - earlier[0].time_s <= gap_s
        for old in earlier
        for new in later
        if _undoes(old, new)
    ]
    if not any(_is_travel(first[0], second[0]) for first, second in combinations(hops, 2)):
        return
    flight = {blob for hop in hops for blob in hop}
    side = 2.5 * float(np.median([blob.box.side for blob in flight]))
    others = [blob for blobs in small for blob in blobs if blob not in flight and blob.box.side <= side]
    # Where it set off and where it came to rest are changes that nothing undoes.
    times_s = {blob.time_s for blob in flight}
    while joining := [blob for blob in others if blob.time_s in times_s or _adjoins(blob, flight, gap_s)]:
        flight.update(joining)
        others = [blob for blob in others if blob not in flight]
    for blob in flight:
        blob.role = Role.POINTER


def _small_blobs(step: Step, busy: list[Box]) -> list[Blob]:
    small = [
        blob
        for blob in step.blobs
        if blob.role in (Role.ACTION, Role.CARET) and blob.box.side <= MAX_SIDE_PX and blob.mask is not None
    ]
    small = [blob for blob in small if not any(blob.box.touches(box) for box in busy)]
    return small if len(small) <= 6 else []


def _undoes(old: Blob, new: Blob) -> bool:
    if old.box.iou(new.box) < 0.5:
        return False
    assert old.before is not None and old.after is not None and new.after is not None
    shared = new.box.within(old.box)
    restored = cv2.norm(old.before[shared], new.after[old.box.within(new.box)])
    return restored < 0.4 * cv2.norm(old.before[shared], old.after[shared])


def _is_travel(first: Blob, second: Blob) -> bool:
    """Carets hop too, but along a line or straight down."""
    (x, y), (next_x, next_y) = first.box.centre, second.box.centre
    aslant = abs(next_x - x) > 2 and abs(next_y - y) > 3
    return aslant and 0 < second.time_s - first.time_s < 0.35 and math.hypot(next_x - x, next_y - y) >= MIN_TRAVEL_PX


def _adjoins(blob: Blob, flight: set[Blob], gap_s: float) -> bool:
    return any(
        abs(blob.time_s - other.time_s) <= gap_s and blob.box.touches(other.box, 2 * other.box.side) for other in flight
    )
