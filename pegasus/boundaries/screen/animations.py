"""Things that never stop: spinners, charts, videos and webcams. Long scrolls, drags and typing are not."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from pegasus.boundaries.screen.steps import MAX_LINE_HEIGHT_PX, STRONG_LEVELS, Blob, Role, Step
from pegasus.geometry import Box

LINK_GAP_S = 0.3
LINK_AREA_RATIO = 5
PERSISTENT_S = 3.0
MEMORY_S = 10.0
PAUSE_S = 2.0  # an established animation may hold still for this long and stay one
WHOLE_SCREEN_SHARE = 0.7  # beyond this there is no "elsewhere" to protect: it is continuous change
OUTBURST = 1.2  # in log score above its usual strongest: something has opened over it
MAX_CHAINS = 48
SPINNER_PX = 64


@dataclass(frozen=True)
class _Habit:
    """What a chain usually does."""

    extent: Box
    top_score: float
    top_area: float
    by_hand: bool


@dataclass(eq=False)
class _Chain:
    """Blobs of like size that follow one another in one place."""

    first_s: float
    last_s: float
    ends: list[Blob] = field(default_factory=list)
    rows: deque[tuple[float, ...]] = field(default_factory=deque)  # time, box, score, peak, made by hand
    _habit: tuple[float, _Habit] | None = None

    def add(self, blob: Blob, by_hand: bool) -> None:
        self.last_s = blob.time_s
        self.ends = [*(end for end in self.ends[-11:] if blob.time_s - end.time_s <= LINK_GAP_S), blob]
        self.rows.append((blob.time_s, *blob.box, blob.score, blob.peak_levels, by_hand))
        while blob.time_s - self.rows[0][0] > MEMORY_S:
            self.rows.popleft()

    @property
    def habit(self) -> _Habit:
        if self._habit is None or self.last_s - self._habit[0] > min(max(0.5, (self.last_s - self.first_s) / 8), 3):
            time_s, x0, y0, x1, y1, score, peak, by_hand = np.array(self.rows).T
            low = np.percentile([x0, y0], 4, axis=1).astype(int).tolist()
            high = np.percentile([x1, y1], 96, axis=1).astype(int).tolist()
            frames = np.unique(time_s, return_index=True)[1]
            strongest = np.maximum.reduceat([score, (x1 - x0) * (y1 - y0)], frames, axis=1)
            top_score, top_area = np.percentile(strongest, 90, axis=1)
            # Typing advances along a line; a spinner's blobs go back as often as forwards.
            advances = np.sign(np.diff(x0))
            typed = np.median(y1 - y0) < MAX_LINE_HEIGHT_PX and abs(advances.mean()) > 0.3 and np.ptp(x0) > 60
            typed = typed and np.median(peak) > STRONG_LEVELS / 2
            extent = Box(*low, *high)
            self._habit = self.last_s, _Habit(extent, top_score, top_area, typed or by_hand.mean() > 0.55)
        return self._habit[1]


class Animations:
    def __init__(self, screen: Box, start_s: float) -> None:
        self._screen = screen
        self._start_s = start_s
        self._chains: list[_Chain] = []
        self._chain_of: dict[Blob, _Chain] = {}
        self._last_tip: tuple[int, int] | None = None

    @property
    def busy(self) -> list[Box]:
        """Where something has been stirring for a while, in too little room to hide a travelling pointer for long."""
        extents = (chain.habit.extent for chain in self._chains if chain.last_s - chain.first_s > 1.5)
        return [box.padded(10) for box in extents if box.area < 0.25 * self._screen.area]

    @property
    def spinners(self) -> list[Box]:
        """Small animations of long standing, which need only a glance now and then."""
        habits = (chain.habit for chain in self._chains if chain.last_s - chain.first_s > 2 * PERSISTENT_S)
        return [habit.extent.padded(6) for habit in habits if habit.extent.side <= SPINNER_PX and not habit.by_hand]

    def observe(self, step: Step) -> None:
        """Link the newest step's blobs to earlier ones."""
        tip = step.pointer.tip if step.pointer else None
        pointer_moved, self._last_tip = tip != self._last_tip, tip
        blobs = [blob for blob in step.blobs if blob.role is Role.ACTION]
        if not blobs:
            return
        gap_s = max(LINK_GAP_S, 1.5 * step.interval_s)
        live = [chain for chain in self._chains if step.time_s - chain.last_s <= max(gap_s, _patience_s(chain) / 2)]
        links = [next((chain for chain in live if _links(chain, blob)), None) for blob in blobs]
        for blob, link in zip(blobs, links, strict=True):
            chain = link or _Chain(step.time_s, step.time_s)
            if not link:
                self._chains.append(chain)
            dragged = pointer_moved and step.pointer is not None and step.pointer.box.touches(blob.box, 8)
            scrolled = step.scrolled is not None and blob.box.touches(step.scrolled)
            chain.add(blob, dragged or scrolled)
            self._chain_of[blob] = chain

    def mark(self, step: Step, horizon_s: float, ended: bool) -> None:
        """Set aside this step's animated blobs, knowing what follows up to `horizon_s`."""
        time_s = step.time_s
        self._chains = [chain for chain in self._chains if time_s - chain.last_s <= _patience_s(chain)]
        del self._chains[MAX_CHAINS:-MAX_CHAINS]
        if not step.blobs:
            return
        lasting = [chain for chain in self._chains if chain.first_s <= time_s and self._lasts(chain, horizon_s, ended)]
        for blob in step.blobs:
            own = self._chain_of.pop(blob, None)
            if blob.role is Role.ACTION and any(self._explains(chain, blob, chain is own) for chain in lasting):
                blob.role = Role.ANIMATION

    def _lasts(self, chain: _Chain, horizon_s: float, ended: bool) -> bool:
        # One that is running when the video starts was not set off by an action, so it needs less proof.
        throughout = self._from_start(chain) and horizon_s - chain.last_s <= LINK_GAP_S
        needed_s = (0.6 if ended else 0.9) if throughout else PERSISTENT_S / (2 if self._from_start(chain) else 1)
        if chain.last_s - chain.first_s < needed_s or len(chain.rows) < 4:
            return False
        return not chain.habit.by_hand and chain.habit.extent.area < WHOLE_SCREEN_SHARE * self._screen.area

    def _from_start(self, chain: _Chain) -> bool:
        return chain.first_s - self._start_s <= 2 * LINK_GAP_S

    def _explains(self, chain: _Chain, blob: Blob, own: bool) -> bool:
        habit = chain.habit
        if blob.time_s == chain.first_s and not self._from_start(chain):
            return False  # its appearing is an event
        if blob.score > habit.top_score + OUTBURST and blob.pixel_count > 0.25 * blob.box.area:
            return False
        # A face or a film stirs now and then well beyond where it always moves, but softly, unlike an interface.
        soft = blob.peak_levels < 1.5 * STRONG_LEVELS and habit.extent.area > 10 * blob.pixel_count
        inside = blob.box.share_in(habit.extent.padded(10 + habit.extent.side // (3 if soft else 10))) > 0.7
        return inside or (own and blob.box.area < 2 * habit.top_area and blob.box.share_in(habit.extent) > 0.5)


def _patience_s(chain: _Chain) -> float:
    return PAUSE_S if chain.last_s - chain.first_s > 2 * PERSISTENT_S else LINK_GAP_S


def _links(chain: _Chain, blob: Blob) -> bool:
    if chain.last_s - chain.first_s > 1:
        # An established chain must not grow by swallowing a page that loads, or text that is typed, beside it.
        habit = chain.habit
        inside = blob.box.share_in(habit.extent.padded(20 + habit.extent.side // 4)) > 0.8
        if not inside and not any(end.box.iou(blob.box) > 0.25 for end in chain.ends[-3:]):
            return False
        # A film changes in patches of any size, but softly.
        if inside and blob.peak_levels < 1.5 * STRONG_LEVELS and not habit.by_hand:
            return True
    return any(
        end.box.touches(blob.box, 20)
        and (
            max(end.peak_levels, blob.peak_levels) < STRONG_LEVELS
            or 1 / LINK_AREA_RATIO < (end.box.area + 100) / (blob.box.area + 100) < LINK_AREA_RATIO
        )
        for end in chain.ends
    )
