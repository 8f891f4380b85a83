"""Follow the pointer, whatever its shape, and claim the changes that it alone makes.

A pointer is any small thing that travels and leaves nothing behind. Each small blob starts a trial track; one
that travels becomes a known pointer and claims its blobs, earlier ones included.
"""

import math
from collections import deque
from dataclasses import dataclass, field

import cv2
import numpy as np

from pegasus.boundaries.screen.sprite import MAX_SIDE_PX, MIN_PIXELS, Sprite, marks, nudge
from pegasus.boundaries.screen.steps import STRONG_LEVELS, Blob, Role, Sighting, Step
from pegasus.boundaries.screen.wake import Wake
from pegasus.geometry import Box, hull

MIN_HEIGHT_PX = 7
PROOF_TRAVEL_PX = 36  # further than a spinner's arc or a switch's knob goes
GLIDE_GAP_S = 0.25
DISTURBED_SHARE = 0.15  # of a resting sprite's pixels; a change underneath it touches fewer
SEARCH_PX = 90
MAX_TRIALS = 4
MAX_KNOWN = 3
FORGET_S = 5.0  # the place of a pointer that has vanished is given for this long after it last moved
RESTLESS_S = 8.0  # hands rest; something that moves for longer than this is an animation

type Found = tuple[Sprite, Box, np.ndarray]  # a shape, its place, and the luma behind it


@dataclass(eq=False)
class _Track:
    sprite: Sprite
    box: Box
    under: np.ndarray  # the screen's luma behind it, the shape of `box`
    moved_s: float
    set_off_s: float
    velocity: tuple[int, int] = (0, 0)
    visible: bool = True
    glides: bool = False
    jumped: bool = False
    carrying: bool = False  # something else has moved with it since it set off, so its shape is not relearned
    clean_moves: int = 0
    wake: Wake | None = None
    trail: deque[tuple[Step, Sighting, list[Box]]] = field(default_factory=lambda: deque(maxlen=24))

    @property
    def sighting(self) -> Sighting:
        tip_x, tip_y = self.sprite.tip
        return Sighting(self.box, (self.box.x0 + tip_x, self.box.y0 + tip_y), self.set_off_s, self.jumped)


class PointerTracker:
    def __init__(self, screen: Box) -> None:
        self._screen = screen
        self._known: list[_Track] = []
        self._trials: list[_Track] = []
        self._shapes: deque[Sprite] = deque(maxlen=4)
        self._before = self._now = np.zeros((0, 0), np.uint8)
        self._gap_s = GLIDE_GAP_S

    def observe(self, step: Step, before: np.ndarray, now: np.ndarray, busy: list[Box]) -> None:
        """Set the step's pointer and give its blobs their role. The planes are luma; `busy` holds animations."""
        self._before, self._now, self._gap_s = before, now, max(GLIDE_GAP_S, 1.5 * step.interval_s)
        for track in self._known:
            track.jumped = False
            if step.blobs:
                self._follow(track, step)
        if step.blobs:
            self._try_new_tracks(step, busy)
            self._claim_nudges(step)
        resting = [track for track in self._known if track.moved_s - track.set_off_s < RESTLESS_S]
        resting = [track for track in resting if track.visible or step.time_s - track.moved_s < FORGET_S]
        if resting:
            step.pointer = max(resting, key=lambda track: track.set_off_s).sighting

    def _follow(self, track: _Track, step: Step) -> None:
        blobs = [blob for blob in step.blobs if blob.role is Role.ACTION]
        touching = [blob for blob in blobs if blob.box.touches(track.box, 2)]
        if track.visible and not (touching and self._disturbed(track) and not self._stays(track, touching)):
            if touching:
                track.under = self._guess_under(track.sprite, track.box, track)
            return
        old_box, resting = track.box, step.time_s - track.moved_s > self._gap_s
        places = [box for blob in blobs for box in marks(blob)]
        # A pointer that hides at rest has hidden for typing, and the first character must not be taken for it.
        # Nor must a piece of a new page that has come up around it.
        swept = resting and any(blob.mask is None for blob in touching)
        redraws = not swept and (track.visible or not resting)
        redrawn = self._redrawn(track, places, far=not resting or not track.glides) if redraws else None
        same_shape = redrawn is not None and redrawn[0].unlikeness(track.sprite) < 1.12
        found = redrawn if same_shape else self._search(track, blobs, places, strict=swept or not track.visible)
        # A known shape inside a much larger one is carrying something, such as a slider's thumb.
        if redrawn and not (found and (resting or track.carrying or redrawn[1].area > 1.8 * found[1].area)):
            found = redrawn
        if found:
            self._move(track, *found, step.time_s)
            if track.clean_moves and all(shape.unlikeness(track.sprite) > 1.12 for shape in self._shapes):
                self._shapes.appendleft(track.sprite)
        elif swept or not track.visible:
            track.under = self._guess_under(track.sprite, track.box, track) if track.visible else track.under
            return
        track.visible = found is not None
        left_over = _claim(blobs, [old_box, track.box])
        track.carrying = left_over and (resting or track.carrying)
        track.clean_moves = int(found is not None and not left_over and not resting)
        if resting:
            track.wake = Wake(self._before, old_box)
        if left_over or not track.visible or not track.wake:
            track.wake = Wake(self._now, track.box)
        elif left_behind := track.wake.follow(self._now, track.box, step.time_s):
            step.blobs.append(left_behind)
            step.dragging = True
            track.wake = Wake(self._now, track.box)

    def _claim_nudges(self, step: Step) -> None:
        """A hand at rest still shakes by a pixel or two, which changes too little to be followed."""
        for blob in step.blobs:
            if blob.role is Role.ACTION and (shift := nudge(blob, self._before, self._now)):
                blob.role = Role.POINTER
                for track in self._known:
                    box = track.box.moved(*shift)
                    if track.moved_s < step.time_s and box.touches(blob.box) and box.share_in(self._screen) == 1:
                        track.box = box

    def _disturbed(self, track: _Track) -> bool:
        now = self._now[track.box.slices]
        moved = cv2.absdiff(self._before[track.box.slices], now) > STRONG_LEVELS
        return int(np.count_nonzero(moved & track.sprite.mask)) > DISTURBED_SHARE * track.sprite.pixel_count

    def _stays(self, track: _Track, touching: list[Blob]) -> bool:
        """Whether it still stands in a change larger than itself, which may have altered pixels taken for its own."""
        return hull(blob.box for blob in touching).area > 3 * track.box.area and track.sprite.fits(
            self._now[track.box.slices]
        )

    def _behind(self, area: Box, track: _Track) -> np.ndarray:
        """The previous frame in `area`, without this track's sprite."""
        crop = self._before[area.slices].copy()
        if track.visible and area.touches(track.box):
            crop[track.box.within(area)] = track.under[area.within(track.box)]
        return crop

    def _guess_under(self, sprite: Sprite, box: Box, track: _Track) -> np.ndarray:
        """What lies behind a sprite now, given that the screen around it may just have changed."""
        under, now = self._behind(box, track), self._now[box.slices]
        around = ~cv2.dilate(sprite.mask.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
        if around.any() and np.median(cv2.absdiff(under, now)[around]) > 4:
            under[:] = np.median(now[around])
        under[around] = now[around]
        return under

    def _cut(self, area: Box, track: _Track) -> Found | None:
        behind = self._behind(area, track)
        cut = Sprite.cut(self._now[area.slices], behind)
        if cut is None or cut[1].height < MIN_HEIGHT_PX:
            return None
        return cut[0], cut[1].moved(area.x0, area.y0), behind[cut[1].slices]

    def _redrawn(self, track: _Track, places: list[Box], far: bool) -> Found | None:
        """The small change that is most like the sprite drawn anew, in any shape."""
        side = max(track.box.side, 16)
        touching = [box for box in places if box.touches(track.box, 2)]
        areas = [hull(touching)] if touching and hull(touching).side <= 2.2 * side + 16 else []
        expected = track.box.moved(*track.velocity).centre
        if far:
            others = [box for box in places if box not in touching and box.side <= 2.2 * side]
            areas += sorted(others, key=lambda box: math.dist(box.centre, expected))[:3]
        reach_px = 6 * side + 2 * math.hypot(*track.velocity) if track.glides else self._screen.side
        costs = [
            (cut[0].unlikeness(track.sprite) + math.dist(cut[1].centre, expected) / reach_px, cut)
            for area in areas
            if (cut := self._cut(area, track)) and not cut[0].is_solid and cut[1].side <= MAX_SIDE_PX
        ]
        cost, best = min(costs, key=lambda pair: pair[0], default=(math.inf, None))
        return best if cost < 2.6 else None

    def _search(self, track: _Track, blobs: list[Blob], places: list[Box], strict: bool) -> Found | None:
        """A shape seen before, even in the midst of a larger change."""
        expected = track.box.moved(*track.velocity)
        nearby = hull([track.box, expected]).padded(SEARCH_PX if any(track.velocity) else SEARCH_PX // 3)
        windows = sorted(places, key=lambda box: math.dist(box.centre, expected.centre))[:3]
        large = [blob.box.clipped(nearby) for blob in blobs if blob.box.side > MAX_SIDE_PX // 2]
        if track.visible and any(box.area for box in large):
            windows.append(hull(box for box in large if box.area))
            windows = [box for box in windows if box is windows[-1] or box.share_in(windows[-1]) < 1]
        for sprite in dict.fromkeys([track.sprite, *self._shapes]):
            matches = []
            for window in windows:
                window = window.padded(max(sprite.mask.shape) // 3).clipped(self._screen)
                if match := sprite.find(self._now[window.slices], self._before[window.slices]):
                    matches.append((match[1], match[0].moved(window.x0, window.y0)))
            remaining, box = min(matches, default=(1.0, track.box))
            if remaining < (0.2 if strict else 1):
                return sprite, box, self._guess_under(sprite, box, track)
        return None

    def _move(self, track: _Track, sprite: Sprite, box: Box, under: np.ndarray, time_s: float) -> None:
        shift = (box.x0 - track.box.x0, box.y0 - track.box.y0)
        if time_s - track.moved_s > self._gap_s:
            track.set_off_s = time_s
            track.jumped = track.glides and track.visible and math.hypot(*shift) > 6 * box.side
        elif any(track.velocity):
            track.glides = True
        track.sprite, track.box, track.under, track.velocity, track.moved_s = (
            sprite,
            box,
            under,
            shift,
            time_s,
        )

    def _try_new_tracks(self, step: Step, busy: list[Box]) -> None:
        self._trials = [track for track in self._trials if step.time_s - track.moved_s <= self._gap_s]
        blobs = [blob for blob in step.blobs if blob.role is Role.ACTION]
        blobs = [blob for blob in blobs if all(blob.box.share_in(box) < 0.9 for box in busy)]
        # While a known pointer is on the move, there is no other to look for.
        if any(step.time_s == track.moved_s and track.moved_s - track.set_off_s < 2 for track in self._known):
            return
        places = [box for blob in blobs for box in marks(blob)]
        if len(places) > 12:
            return
        for track in list(self._trials):
            used = self._advance_trial(track, step, places)
            places = [box for box in places if box not in used]
        self._trials = sorted(self._trials, key=lambda track: (track.clean_moves, track.moved_s))[-MAX_TRIALS:]
        for place in [box for box in places if box.width < 3 * box.height][:MAX_TRIALS]:
            cut = Sprite.cut(self._now[place.slices], self._before[place.slices])
            if cut is None or cut[0].is_solid or cut[1].height < MIN_HEIGHT_PX:
                continue
            box = cut[1].moved(place.x0, place.y0)
            track = _Track(cut[0], box, self._before[box.slices].copy(), step.time_s, step.time_s)
            # Where the pointer set off, it left a hole of its own size.
            holes = [other for other in places if other is not place and _same_size(other, place, 6)]
            track.trail.append((step, track.sighting, [place, *holes]))
            self._trials.append(track)
            if any(self._has_jumped(track.sprite, box, hole) for hole in holes):
                self._confirm(track)
                return

    def _has_jumped(self, sprite: Sprite, box: Box, hole: Box) -> bool:
        """Whether one upright shape left `hole` and came to `box`. Round things are radio buttons and ticks."""
        if box.height < max(11, 1.2 * box.width) or self._now[box.slices].std() < self._before[box.slices].std():
            return False
        if abs(box.y1 - hole.y1) <= 3 or math.dist(box.centre, hole.centre) < PROOF_TRAVEL_PX:
            return False  # text that was pushed along its line, or a spinner
        hole = hole.padded(2).clipped(self._screen)
        match = sprite.find(self._before[hole.slices], self._now[hole.slices])
        return match is not None and match[1] < 0.15

    def _advance_trial(self, track: _Track, step: Step, places: list[Box]) -> list[Box]:
        if not any(box.touches(track.box) for box in places) or not self._disturbed(track):
            return []
        found = self._redrawn(track, places, far=True)
        if found is None:
            self._trials.remove(track)
            return []
        left_behind = (cv2.absdiff(self._now[track.box.slices], track.under) > STRONG_LEVELS) & track.sprite.mask
        left_behind[found[1].within(track.box)] = False
        clean = np.count_nonzero(left_behind) < 0.15 * track.sprite.pixel_count
        track.clean_moves = track.clean_moves + 1 if clean and found[0].unlikeness(track.sprite) < 1.35 else 0
        used = [box for box in places if box.touches(track.box) or box.touches(found[1])]
        heading = track.velocity
        self._move(track, *found, step.time_s)
        if np.dot(heading, track.velocity) < 0.5 * math.hypot(*heading) * math.hypot(*track.velocity):
            track.clean_moves = 0  # a hand does not turn this sharply
        track.trail.append((step, track.sighting, used))
        path = [sighting.box for _, sighting, _ in track.trail][-track.clean_moves - 1 :]
        # A block caret also runs along a line in small steps.
        along_a_line = hull(path).height <= track.box.height + 3 and abs(track.velocity[0]) <= track.box.height
        travel_px = math.dist(path[0].centre, track.box.centre)
        if track.clean_moves >= 2 and travel_px >= PROOF_TRAVEL_PX and not along_a_line:
            self._confirm(track)
        return used

    def _confirm(self, track: _Track) -> None:
        for step, sighting, places in track.trail:
            step.pointer = sighting
            _claim([blob for blob in step.blobs if blob.role is Role.ACTION], places)
        track.trail.clear()
        self._trials.remove(track)
        others = [other for other in self._known if other.visible and not other.box.touches(track.box)]
        self._known = [track, *sorted(others, key=lambda other: -other.moved_s)][:MAX_KNOWN]


def _same_size(first: Box, second: Box, slack_px: int) -> bool:
    return abs(first.width - second.width) <= slack_px and abs(first.height - second.height) <= slack_px


def _claim(blobs: list[Blob], places: list[Box]) -> bool:
    """Take the pointer's old and new places out of the blobs. Returns whether something there is left over."""
    left_over = False
    for blob in blobs:
        covered = [place.padded(3 + place.side // 8) for place in places if place.touches(blob.box, 3)]
        if not covered:
            continue
        if blob.mask is not None and blob.before is not None and blob.after is not None:
            rest = blob.mask.copy()
            for place in covered:
                rest[place.within(blob.box)] = False
            count = int(np.count_nonzero(rest))
            if count < max(MIN_PIXELS, blob.pixel_count // 10):
                blob.role = Role.POINTER
                continue
            blob.keep_only(rest)
        left_over = True
    return left_over
