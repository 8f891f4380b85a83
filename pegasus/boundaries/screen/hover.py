"""Highlights that only follow the pointer, told apart from drags, which also change what the pointer touches."""

import math
from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from pegasus.boundaries.regions import without_lines
from pegasus.boundaries.screen.steps import STRONG_LEVELS, Blob, Role, Sighting, Step
from pegasus.geometry import Box, hull

REACTION_S = 0.05  # programs redraw this soon after the pointer arrives or leaves
SOFT_REACTION_S = 0.2  # but one that fades in takes longer to be measured
SOFT_LEVELS = 30
MIN_TRAVEL_PX = 4  # a hand shakes by less while it clicks
FADE_GAP_S = 0.11
FADE_S = 0.4
GLIDE_GAP_S = 0.3
STATUS_BAR_PX = 36
SHIMMER_SCORE = 9.0
NEIGHBOURS = np.ones((3, 3), np.uint8)


class Hovers:
    def __init__(self, screen: Box) -> None:
        self._screen = screen
        self._lit: list[tuple[float, Blob]] = []  # when each highlight began, and its latest blob
        self._verdict = (-math.inf, False)  # until when the current glide is, or is not, a drag

    def mark(self, step: Step, around: Sequence[Step]) -> None:
        interval_s = step.interval_s
        blobs = [blob for blob in step.blobs if blob.role is Role.ACTION]
        if not blobs or step.dragging:
            return
        prompt, slow = (
            _path(around, step.time_s - lag_s - interval_s, step.time_s) for lag_s in (REACTION_S, SOFT_REACTION_S)
        )
        touched = [
            blob
            for blob in blobs
            if any(leg.touches(blob.box, 10) for leg in (slow if blob.peak_levels < SOFT_LEVELS else prompt))
        ]
        if touched and self._is_drag(step, around, interval_s):
            step.dragging = True
            return
        for blob in blobs if prompt else ():
            # Status bars report where the pointer is, and translucent panels shimmer as it passes.
            shimmer = blob.peak_levels < SOFT_LEVELS / 2 and blob.score < SHIMMER_SCORE
            if blob not in touched and (shimmer or blob.box.y0 >= self._screen.y1 - STATUS_BAR_PX):
                blob.role = Role.TRIM
        self._lit = [(began_s, lit) for began_s, lit in self._lit if step.time_s - began_s <= FADE_S + interval_s]
        for blob in sorted(blobs, key=lambda blob: blob not in touched):
            began_s = step.time_s if blob in touched else self._fading_since(blob, interval_s)
            if began_s is not None and self._is_restyling(blob) and not _outlasts_pointer(blob, step, around):
                blob.role = Role.HOVER
                self._lit.append((began_s, blob))

    def _fading_since(self, blob: Blob, interval_s: float) -> float | None:
        """When the highlight began that this blob is a later frame, or another part, of."""
        for began_s, lit in reversed(self._lit):
            together = lit.time_s == blob.time_s
            fading = blob.time_s - lit.time_s <= FADE_GAP_S + interval_s and blob.score <= lit.score + 0.7
            if together and (blob.box.touches(lit.box, 12) or _level_with(blob.box, lit.box)):
                return began_s
            if fading and blob.box.share_in(lit.box.padded(6)) > 0.8:
                return began_s
        return None

    def _is_restyling(self, blob: Blob) -> bool:
        """Whether the same content is merely coloured, framed or underlined differently."""
        if blob.before is None or blob.after is None or blob.box.height > 0.4 * self._screen.height:
            return False
        if min(blob.box.width, blob.box.height) <= 8 or blob.peak_levels < STRONG_LEVELS:
            return True
        old, new = (cv2.morphologyEx(crop, cv2.MORPH_GRADIENT, NEIGHBOURS) for crop in (blob.before, blob.after))
        novel = (np.maximum(old, new) > STRONG_LEVELS) & (np.minimum(old, new) < np.maximum(old, new) // 5)
        # Straight runs are the highlight's own outline; what remains is text or pictures.
        content = without_lines(novel.view(np.uint8), 41)
        return bool(np.count_nonzero(content) < 200 + 0.2 * np.count_nonzero(old > STRONG_LEVELS))

    def _is_drag(self, step: Step, around: Sequence[Step], interval_s: float) -> bool:
        if step.time_s > self._verdict[0]:
            glide = _glide(around, step.time_s, max(GLIDE_GAP_S, 1.5 * interval_s))
            self._verdict = glide[-1].time_s if glide else step.time_s, _carries(glide) or _paints(glide)
        return self._verdict[1]


def _outlasts_pointer(blob: Blob, step: Step, around: Sequence[Step]) -> bool:
    """Whether it stays as it is when the pointer moves off, as a focus ring does and a highlight does not."""
    if blob.peak_levels < STRONG_LEVELS or not step.pointer or not _points_at(step.pointer, blob.box):
        return False
    later = [other for other in around if other.time_s > step.time_s]
    left_s = next((other.time_s for other in later if other.pointer and not _points_at(other.pointer, blob.box)), None)
    if left_s is None or left_s - step.time_s < FADE_S or left_s + FADE_S > later[-1].time_s:
        return False
    return not any(
        other.role is not Role.POINTER and blob.box.share_in(other.box.padded(4)) > 0.3
        for near in later
        if step.time_s + FADE_S < near.time_s < left_s + FADE_S
        for other in near.blobs
    )


def _points_at(pointer: Sighting, box: Box) -> bool:
    return box.touches(Box(*pointer.tip, *pointer.tip), 4)


def _level_with(first: Box, second: Box) -> bool:
    return abs(first.y0 - second.y0) <= 3 and abs(first.y1 - second.y1) <= 3


def _path(around: Sequence[Step], start_s: float, end_s: float) -> list[Box]:
    """The ground that the pointer covered in a span of time; empty if it was at rest."""
    seen = [step for step in around if step.pointer and step.time_s <= end_s]
    first = max((index for index, step in enumerate(seen) if step.time_s <= start_s), default=0)
    boxes = list(dict.fromkeys(step.pointer.box for step in seen[first:] if step.pointer))
    if len(boxes) < 2 or all(_shift(boxes[0], box) < MIN_TRAVEL_PX for box in boxes):
        return []
    return [hull(leg) for leg in pairwise(boxes)]


def _shift(first: Box, second: Box) -> float:
    return math.dist(first.centre, second.centre)


def _glide(around: Sequence[Step], time_s: float, gap_s: float) -> list[Step]:
    """The steps of the unbroken pointer movement at `time_s`, and those in which the screen reacts to its end."""
    seen = [(step.time_s, step.pointer.box) for step in around if step.pointer]
    moves_s = np.array([now_s for (_, old), (now_s, new) in pairwise(seen) if old != new])
    for run in np.split(moves_s, np.flatnonzero(np.diff(moves_s) > gap_s) + 1):
        if len(run) and run[0] <= time_s <= run[-1] + gap_s:
            return [step for step in around if step.pointer and run[0] <= step.time_s <= run[-1] + SOFT_REACTION_S]
    return []


def _held(step: Step, reach_px: int = 16) -> list[Blob]:
    assert step.pointer
    roles = (Role.ACTION, Role.HOVER)
    return [blob for blob in step.blobs if blob.role in roles and blob.box.touches(step.pointer.box, reach_px)]


def _carries(glide: list[Step]) -> bool:
    """Whether an edge keeps pace with the pointer, as a slider's thumb or a dragged card does."""
    places = [(step, step.pointer.box) for step in glide if step.pointer]
    moves = places[:1] + [new for old, new in pairwise(places) if old[1] != new[1]]
    held = [(pointer, [blob.box for blob in _held(step) if blob.peak_levels > 20]) for step, pointer in moves]
    paced = 0
    # Highlighted rows keep pace too, but in jumps: they do not move each time that the pointer does.
    for (old_pointer, olds), (pointer, boxes) in pairwise(held):
        if not olds or not boxes:
            continue
        old, box = hull(olds), hull(boxes)
        shifts = np.subtract(pointer, old_pointer)[:2]
        axis = int(np.abs(shifts).argmax())
        edges = np.subtract(box, old)[axis::2]
        paced += bool(
            shifts[axis] and edges.all() and np.abs(edges - shifts[axis]).min() <= 2 + min(abs(shifts[axis]) / 4, 6)
        )
    return paced >= max(4, 0.45 * sum(bool(boxes) for _, boxes in held))


def _paints(glide: list[Step]) -> bool:
    """Whether changes stay behind along the way, as a selection or a brush stroke does."""
    blobs = [blob for step in glide for blob in _held(step, 48) if blob.mask is not None and blob.peak_levels > 12]
    if len(blobs) < 4:
        return False
    area = hull(blob.box for blob in blobs)
    net = np.zeros((area.height, area.width), np.int16)
    for blob in blobs:
        assert blob.before is not None and blob.after is not None
        net[blob.box.within(area)] += (blob.after.astype(np.int16) - blob.before) * blob.mask
    painted = np.zeros(net.shape, bool)
    kept: list[Blob] = []
    growths = set()
    for blob in blobs:
        place = blob.box.within(area)
        stays = np.abs(net[place])[blob.mask] > 0.6 * blob.levels[blob.mask]
        if stays.mean() > 0.6 and painted[place][blob.mask].mean() < 0.4:
            if any(old.time_s < blob.time_s and old.box.touches(blob.box, 16) for old in kept):
                growths.add(blob.time_s)
            kept.append(blob)
            painted[place] = painted[place] | blob.mask if blob.peak_levels > SOFT_LEVELS * 2 else True
    return len(growths) >= 3
