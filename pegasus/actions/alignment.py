"""Fit a log's clock, and its coordinates if need be, to the events of its video.

Each action is likelier to be followed by an event just after it, at its place, if the log belongs to the video. The
fit is the offset and rate with the best likelihood ratio against chance; the same ratio gives its confidence.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pegasus.actions.log import Action, ActionLog
from pegasus.boundaries.protocol import Event
from pegasus.boundaries.regions import MAX_BOXES
from pegasus.tokens.steps import box_array

MAX_OFFSET_S = 4.0
MAX_DRIFT = 0.12
TICK_S = 0.02
FIRST_ACTIONS = 64  # the whole search uses this many; later ones only narrow it
MOST_SEEN_SHARE = 0.7  # of actions that start an event; the rest change nothing, or fall inside another's
NEAR_SHARE = 0.02  # of the diagonal: a pointer or box this close to a click is at it
DOUBT = 3.0  # in log odds: unrelated scripts, or people, keep a like pace more often than chance would
REACTION_S = 0.02  # from an input to the first frame that can show it, at best
LONG_EVENT_S = 0.6
QUICKEST_SHARE = 0.15
SCALES = np.geomspace(0.25, 4, 281)  # from the log's coordinates to pixels
MIN_CONFIDENCE = 0.9


@dataclass(frozen=True)
class Alignment:
    """Video time is `offset_s + rate * log time`. `screen` is the frame's size in the log's coordinates."""

    offset_s: float
    rate: float
    confidence: float
    screen: tuple[float, float]
    log_odds: float = 0.0

    def video_s(self, log_s: float) -> float:
        return self.offset_s + self.rate * log_s


def align(
    log: ActionLog,
    events: Sequence[Event],
    size: tuple[int, int],
    duration_s: float,
    fixed: tuple[float, float] | None = None,
) -> Alignment:
    """`fixed` is an offset and a rate that are not to be searched for."""
    search = _Search(log, events, size, duration_s, fixed)
    declared = log.screen or (size if log.in_pixels else None)
    if not log.actions or not events:
        return Alignment(*(fixed or (0.0, 1.0)), 0.0, declared or size)
    in_time = search.run(None)
    screen = search.fit_screen(in_time, declared)
    fit = search.run(screen) if screen else in_time
    # Times without places are of use only if nothing has a place.
    if screen is None and any(action.x is not None for action in log.actions):
        return replace(fit, confidence=0.0)
    # A short log can give little evidence, so its lying beside the video counts for more.
    doubt = min(DOUBT, 0.15 * len(log.actions) - 1.5) + DOUBT * (screen != declared)
    return replace(fit, confidence=fit.confidence * (1 + math.tanh((fit.log_odds - doubt) / 2)) / 2)


class _Search:
    def __init__(
        self,
        log: ActionLog,
        events: Sequence[Event],
        size: tuple[int, int],
        duration_s: float,
        fixed: tuple[float, float] | None,
    ) -> None:
        self._log, self._size, self._duration_s, self._fixed = log, size, duration_s, fixed
        self._starts_s = np.array([event.start_s for event in events])
        self._pointers = np.array([event.pointer or (math.nan, math.nan) for event in events], float).reshape(-1, 2)
        self._boxes = np.array([box_array(event) for event in events], float).reshape(-1, MAX_BOXES, 4)
        self._near_px = NEAR_SHARE * math.hypot(*size)
        self._long_ends_s = np.array([event.end_s for event in events if event.end_s - event.start_s > LONG_EVENT_S])
        self._seen_share = min(MOST_SEEN_SHARE, len(events) / max(len(log.actions), 1))

    def run(self, screen: tuple[float, float] | None) -> Alignment:
        """With no `screen`, places are ignored."""
        actions = self._log.actions
        offsets_s, rates, log_prior = self._candidates(actions[:FIRST_ACTIONS])
        scores = self._scores(actions[:FIRST_ACTIONS], screen, offsets_s, rates) + log_prior
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        offset_s, rate, log_odds = offsets_s[column], rates[row], float(np.logaddexp.reduce(scores, axis=None))
        gaps_s = [
            (offsets_s - offset_s) + (rates[:, None] - rate) * action.time_s
            for action in (actions[0], actions[:FIRST_ACTIONS][-1])
        ]
        share = math.exp(np.logaddexp.reduce(scores[np.maximum(*np.abs(gaps_s)) < 0.5]) - log_odds)
        if not self._fixed:
            offset_s, rate = self._extended(screen, offset_s, rate)
        fit = Alignment(float(offset_s), float(rate), share, screen or self._size, log_odds)
        # A clock that jumps part of the way through leaves the later actions matching nothing.
        later = [
            actions[first : first + FIRST_ACTIONS] for first in range(FIRST_ACTIONS, len(actions) - 16, FIRST_ACTIONS)
        ]
        held = [self._scores(part, screen, np.array([fit.offset_s]), np.array([fit.rate])).item() > 0 for part in later]
        fit = replace(fit, confidence=share * np.mean([True, *held]).item())
        return fit if self._fixed else self._sharpened(fit)

    def _candidates(self, actions: list[Action]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Offsets, rates, and the log of each pair's chance beforehand: most logs are nearly right."""
        if self._fixed:
            return np.array(self._fixed[:1]), np.array(self._fixed[1:]), np.zeros((1, 1))
        spare_s = 0 if self._log.start_known else max(self._duration_s - (1 - MAX_DRIFT) * self._log.span_s[1], 0)
        offsets_s = np.arange(-MAX_OFFSET_S, MAX_OFFSET_S + min(spare_s, 120), TICK_S)
        steps = int(np.clip(MAX_DRIFT * max(abs(actions[-1].time_s), 1) / (3 * TICK_S), 4, 1500))
        rates = 1 + MAX_DRIFT * np.arange(-steps, steps + 1) / steps
        spreads_s = (0.06, 0.3, math.inf) if self._log.start_known else (math.inf,)
        shapes = [np.exp(-0.5 * ((offsets_s + REACTION_S) / spread_s) ** 2) for spread_s in spreads_s]
        by_offset = np.mean([shape / shape.sum() for shape in shapes], axis=0)
        return offsets_s, rates, np.log(np.outer(0.9 * (rates == 1) + 0.1 / len(rates), by_offset))

    def _extended(self, screen: tuple[float, float] | None, offset_s: float, rate: float) -> tuple[float, float]:
        """Take in twice as many actions at a time, searching only as far as the last fit could be wrong."""
        actions, count = self._log.actions, FIRST_ACTIONS
        while count < len(actions):
            reach = 0.3 / max(actions[count - 1].time_s - actions[0].time_s, 1)
            count *= 2
            offsets_s, rates = offset_s + TICK_S * np.arange(-15, 16), rate + np.linspace(-reach, reach, 41)
            scores = (
                self._scores(actions[:count], screen, offsets_s, rates)
                + DOUBT * np.isclose(rates, 1, 0, 1e-12)[:, None]
            )
            row, column = np.unravel_index(scores.argmax(), scores.shape)
            offset_s, rate = float(offsets_s[column]), float(rates[row])
        return offset_s, rate

    def _scores(
        self, actions: list[Action], screen: tuple[float, float] | None, offsets_s: np.ndarray, rates: np.ndarray
    ) -> np.ndarray:
        """(rates, offsets) log likelihood ratios. Offsets are `TICK_S` apart."""
        scores = np.zeros((len(rates), len(offsets_s)), np.float32)
        for action in actions:
            firsts_s = offsets_s[0] + rates * action.time_s
            ticks = np.rint((firsts_s - firsts_s.min()) / TICK_S).astype(int)
            ratios = self._ratios(action, screen, firsts_s.min() + TICK_S * np.arange(ticks.max() + len(offsets_s)))
            scores += np.lib.stride_tricks.sliding_window_view(ratios, len(offsets_s))[ticks]
        return scores

    def _ratios(self, action: Action, screen: tuple[float, float] | None, times_s: np.ndarray) -> np.ndarray:
        """The log likelihood ratio of the action's being at each of these video times."""
        held_s = min(action.end_s - action.time_s, 1.0) * (action.x is not None)  # a button may act on its release
        nearby = slice(*np.searchsorted(self._starts_s, [times_s[0] - 0.3, times_s[-1] + 2.5]))
        lags_s = self._starts_s[nearby, None] - times_s
        density = 0.6 * _lag_density(lags_s) + 0.4 * _lag_density(lags_s - held_s)
        # Chance goes by how busy the screen is around then, so that a lull is no evidence.
        around = np.diff(np.searchsorted(self._starts_s, [times_s - 10, times_s + 10]), axis=0)[0]
        chance_hz = np.maximum(around, 2) / min(20, self._duration_s + 1)
        if screen and action.x is not None:
            density *= self._affinity(np.array([action.x, action.y]) * self._size / screen, nearby)[:, None]
        seen_hz = density.sum(axis=0)
        if action.x is None:  # the last key of a run ends its event
            ends_s = self._long_ends_s[np.abs(self._long_ends_s - times_s.mean()) < np.ptp(times_s) + 60]
            seen_hz += 0.5 * _lag_density(ends_s[:, None] - times_s - (action.end_s - action.time_s)).sum(axis=0)
        return np.log(1 - self._seen_share + self._seen_share * seen_hz / chance_hz).astype(np.float32)

    def _affinity(self, points: np.ndarray, events: slice | list[int]) -> np.ndarray:
        """How much likelier each event's pointer, or else its boxes, are if an action at (..., 2) pixels made it."""
        pointer_px, boxes = np.linalg.norm(self._pointers[events] - points, axis=-1), self._boxes[events]
        low, high, used = boxes[..., :2] - self._near_px, boxes[..., 2:] + self._near_px, boxes[..., 2] > 0
        inside = np.any(np.all((low <= points[..., None, :]) & (points[..., None, :] <= high), axis=-1) & used, axis=-1)
        shares = ((high - low).prod(axis=-1) * used).sum(axis=-1) / math.prod(self._size)
        by_boxes = 0.4 + 0.6 * inside / shares.clip(0.1, 1)
        return np.where(pointer_px < self._near_px, 10.0, np.where(np.isnan(pointer_px), by_boxes, 0.5 * by_boxes))

    def _matches(self, fit: Alignment) -> list[tuple[Action, int, float]]:
        """Each action that an event follows promptly, with that event and the lag."""
        matches = []
        for action in self._log.actions:
            event = int(np.searchsorted(self._starts_s, fit.video_s(action.time_s) - 0.15))
            if event < len(self._starts_s) and (lag_s := self._starts_s[event] - fit.video_s(action.time_s)) < 0.6:
                matches.append((action, event, lag_s))
        return matches

    def _sharpened(self, fit: Alignment) -> Alignment:
        """Programs take their time, so the quickest reactions say best when the inputs were."""
        if not (matches := self._matches(fit)):
            return fit
        times_s, lags_s = np.array([(action.time_s, lag_s) for action, _, lag_s in matches]).T
        slopes = np.linspace(-0.12, 0.12, 49) / max(np.ptp(times_s), 1) if fit.rate != 1 else np.zeros(1)
        level = lags_s - slopes[:, None] * times_s
        floors_s = np.quantile(level, QUICKEST_SHARE, axis=1)
        above_s = level - floors_s[:, None]
        best = np.maximum(QUICKEST_SHARE * above_s, (QUICKEST_SHARE - 1) * above_s).sum(axis=1).argmin()
        return replace(
            fit, offset_s=fit.offset_s + floors_s[best].item() - REACTION_S, rate=fit.rate + slopes[best].item()
        )

    def fit_screen(self, fit: Alignment, declared: tuple[float, float] | None) -> tuple[float, float] | None:
        """The declared size, unless another scale puts far more clicks on the pointer, or in small boxes."""
        pointed = [(action, event) for action, event, _ in self._matches(fit) if action.x is not None][:FIRST_ACTIONS]
        if not pointed:
            return declared
        points, events = np.array([(action.x, action.y) for action, _ in pointed]), [event for _, event in pointed]
        scores = np.log(self._affinity(SCALES[:, None, None] * points, events)).sum(axis=1)
        if declared and np.log(self._affinity(points * self._size / declared, events)).sum() > scores.max() - 2 * DOUBT:
            return declared
        best = SCALES[scores >= scores.max() - 1]
        if scores.max() < DOUBT or best[-1] > 1.12 * best[0]:
            return None
        ratios = np.linalg.norm(self._pointers[events], axis=1) / np.linalg.norm(points, axis=1).clip(min=1)
        agreeing = ratios[np.abs(ratios / np.median(best) - 1) < 0.05]
        scale = float(np.median(agreeing if len(agreeing) >= 3 else best))
        return self._size[0] / scale, self._size[1] / scale


def _lag_density(lags_s: np.ndarray) -> np.ndarray:
    """Of the time from an input to the screen's first change: mostly a frame or two, sometimes much longer."""
    prompt = np.exp(-0.5 * ((lags_s - 0.04) / 0.04) ** 2) / (0.04 * math.sqrt(2 * math.pi))
    return 0.7 * prompt + 0.3 * (lags_s > 0) * np.exp(-np.abs(lags_s) / 0.3) / 0.3
