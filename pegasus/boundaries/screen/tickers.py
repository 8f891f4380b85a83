"""Things that change in place by themselves: carets, clocks, and the trim around a window."""

from collections.abc import Sequence

import numpy as np

from pegasus.boundaries.screen.steps import MAX_LINE_HEIGHT_PX, Blob, Role, Step
from pegasus.geometry import Box

TICK_PERIODS_S = (0.28, 1.3)
EDGE_SHARE = 0.055  # of the screen's height: where task bars, menu bars and status lines sit


class Tickers:
    def __init__(self, screen: Box) -> None:
        self._screen = screen
        self._block_caret: tuple[int, ...] | None = None  # its height and width, once it has been seen to blink
        self._clocks: dict[Box, float] = {}  # where, and when each last ticked

    def mark_carets(self, step: Step, around: Sequence[Step]) -> None:
        blobs = [blob for blob in step.blobs if blob.role is Role.ACTION]
        blocks = [blob for blob in blobs if _is_block(blob)]
        for blob in blobs:
            line = _is_line_caret(blob) or _blinks_thinly(blob, around)
            if line or (blob in blocks and self._is_block_caret(blob, blocks, around)):
                blob.role = Role.CARET

    def _is_block_caret(self, blob: Blob, blocks: list[Blob], around: Sequence[Step]) -> bool:
        blinks = [
            other
            for step in around
            for other in step.blobs
            if 0.2 < abs(other.time_s - blob.time_s) < 1.7 and other.box.iou(blob.box) > 0.6 and _is_block(other)
        ]
        following = next((other for other in blinks if other.time_s > blob.time_s), None)
        if following and _is_lettered(blob.before) and not _is_lettered(blob.after) and _is_blank(following):
            return False  # it came down on a letter that is gone when it lifts
        if len(blinks) >= 2:
            self._block_caret = blob.core.shape
        # One that does not blink shows itself by leaving one place as it comes to another.
        shapes = [other.core.shape for other in blocks if other is not blob] + [self._block_caret or (0, 0)]
        return any(np.abs(np.subtract(shape, blob.core.shape)).max() <= 2 for shape in shapes)

    def mark_clocks(self, step: Step, around: Sequence[Step]) -> None:
        self._clocks = {box: seen_s for box, seen_s in self._clocks.items() if step.time_s - seen_s < 5.5}
        for blob in step.blobs:
            if blob.role is not Role.ACTION or blob.box.area > 0.3 * self._screen.area:
                continue
            if step.scrolled or (step.pointer and step.pointer.box.touches(blob.box) and _is_text(blob)):
                continue
            known = not _is_text(blob) and any(box.iou(blob.box) > 0.7 for box in self._clocks)
            if _ticks(blob, around, step.interval_s):
                self._clocks[blob.box] = step.time_s
                blob.role = Role.CLOCK
            elif known or self._beside_clock(blob) or self._is_minute_clock(blob, step, around):
                blob.role = Role.CLOCK

    def _beside_clock(self, blob: Blob) -> bool:
        """The slower digits of a clock, which turn over together with the fastest."""
        for box, seen_s in self._clocks.items() if _is_text(blob) else ():
            height = max(box.height, blob.box.height)
            face = Box(box.x0 - 7 * height, box.y1 - height, box.x1, box.y0 + height).padded(6)
            if abs((blob.time_s - seen_s + 0.5) % 1 - 0.5) < 0.1 and blob.box.share_in(face) > 0.8:
                return True
        return False

    def _is_minute_clock(self, blob: Blob, step: Step, around: Sequence[Step]) -> bool:
        """Digits replaced by digits at the screen's top or bottom edge, with nothing else going on."""
        if (
            not self._in_tray(blob.box)
            or not _is_text(blob)
            or blob.box.width > 5 * blob.box.height
            or blob.before is None
        ):
            return False
        assert blob.after is not None
        replaced = 0.5 < (blob.before.std() + 1) / (blob.after.std() + 1) < 2
        busy = any(
            other.role is Role.ACTION and other.score > blob.score - 1 and not other.box.touches(blob.box, 8)
            for other in step.blobs
        )
        typed = any(
            other.role is not Role.POINTER and other.box.touches(blob.box, 8) and other.score > blob.score - 2
            for near in around
            if 0.1 < abs(near.time_s - step.time_s) < 1.5
            for other in near.blobs
        )
        return replaced and not busy and not typed

    def mark_trim(self, step: Step, around: Sequence[Step]) -> None:
        for blob in step.blobs:
            if blob.role is Role.ACTION and (
                self._is_scrollbar(blob) or self._is_tray_icon(blob, step) or self._is_bubble(blob, around)
            ):
                blob.role = Role.TRIM

    def _in_tray(self, box: Box) -> bool:
        """Along the top or bottom edge, from the middle to the right."""
        edge_px = max(EDGE_SHARE * self._screen.height, 40)
        return box.x0 > 0.45 * self._screen.x1 and (box.y1 <= edge_px or box.y0 >= self._screen.y1 - edge_px)

    def _is_tray_icon(self, blob: Blob, step: Step) -> bool:
        box = blob.box
        if not self._in_tray(box):
            return False
        square = 12 <= box.side < 1.3 * min(box.width, box.height)
        return (
            square and blob.pixel_count > 0.55 * box.area and not (step.pointer and step.pointer.box.touches(box, 40))
        )

    def _is_scrollbar(self, blob: Blob) -> bool:
        long = blob.box.width <= 16 and blob.box.height > max(MAX_LINE_HEIGHT_PX, 8 * blob.box.width)
        return long or (blob.box.x0 >= self._screen.x1 - 18 and blob.box.height > blob.box.width)

    def _is_bubble(self, blob: Blob, around: Sequence[Step]) -> bool:
        """A browser's link address, which fades in and out along the bottom edge."""
        strip = Box(0, self._screen.y1 - 36, self._screen.x1, self._screen.y1)
        if blob.box.share_in(strip) < 1:
            return False
        fading = [
            other.box
            for step in around
            if abs(step.time_s - blob.time_s) < 0.3
            for other in step.blobs
            if other.box.share_in(strip) == 1 and other.box.x0 < 24 and other.box.width > 80
        ]
        return len(fading) >= 2 and any(box.touches(blob.box, 24) for box in fading)


def _is_text(blob: Blob) -> bool:
    return blob.box.height <= MAX_LINE_HEIGHT_PX and blob.box.width <= 10 * MAX_LINE_HEIGHT_PX


def _is_line_caret(blob: Blob) -> bool:
    """One upright line, or two where it has moved a little. The pointer may hide a part of it."""
    if blob.mask is None or blob.box.height > MAX_LINE_HEIGHT_PX or blob.box.width > 2 * blob.box.height:
        return False
    assert blob.before is not None and blob.after is not None
    if blob.peak_levels <= 12:
        return blob.core.shape[1] <= 2 + len(blob.core) // 12 and len(blob.core) > 2 * blob.core.shape[1]
    if blob.box.width <= 4 and blob.box.height >= 2 * blob.box.width + 2:
        return True
    ink = blob.levels >= 0.3 * blob.peak_levels
    heights = ink.sum(axis=0)
    # The other columns hold whatever was typed or deleted.
    lines = heights >= 0.7 * len(blob.core)
    height, width = blob.core.shape
    thickness = 2 + height // 12
    if heights[~lines].sum() > 4 + height // 3:
        return False
    if width <= thickness:
        return height >= 2 * width + 1
    columns = (blob.after.astype(np.int16) - blob.before).sum(axis=0)
    balanced = abs(columns.sum()) < 0.25 * np.abs(columns).sum()
    return bool(height >= 8 and balanced and 0 < np.count_nonzero(lines) <= 2 * thickness)


def _blinks_thinly(blob: Blob, around: Sequence[Step]) -> bool:
    """A caret that heavy compression has smudged is still known by where the last blinks were."""

    def thin(box: Box) -> bool:
        return box.width <= 4 and box.height > box.width

    others = (other for step in around if abs(step.time_s - blob.time_s) > 0.2 for other in step.blobs)
    return thin(blob.box) and sum(thin(other.box) and other.box.iou(blob.box) > 0.4 for other in others) >= 2


def _is_block(blob: Blob) -> bool:
    """A filled character cell, or the underscore at its foot."""
    if blob.mask is None or blob.box.side > MAX_LINE_HEIGHT_PX:
        return False
    height, width = blob.core.shape
    shaped = 1.3 * width <= height <= 3.2 * width or (height <= 3 and 5 <= width <= 20)
    return shaped and width >= 4 and int(np.count_nonzero(blob.core)) > 0.7 * blob.core.size


def _is_lettered(cell: np.ndarray | None) -> bool:
    return cell is not None and min(cell.shape) > 4 and cell[2:-2, 2:-2].std() > 25


def _is_blank(blob: Blob) -> bool:
    return not _is_lettered(blob.before) and not _is_lettered(blob.after)


def _ticks(blob: Blob, around: Sequence[Step], interval_s: float) -> bool:
    """Whether this place changes on a steady beat, which no hand keeps."""
    times_s = np.array(
        [
            other.time_s - blob.time_s
            for step in around
            for other in step.blobs
            if other is blob
            or (_same_place(other.box, blob.box) and other.role is not Role.POINTER and not _is_block(other))
        ]
    )
    # A tick may take a few frames to draw: count each from its first.
    starts_s = times_s[np.diff(times_s, prepend=-np.inf) > 0.2]
    if len(starts_s) < 3:
        return False
    starts_s = starts_s - starts_s[starts_s <= 0].max(initial=-np.inf)
    slack_s = 0.03 + min(1.1 * interval_s, 0.12)
    at_an_end = around[-1].time_s - around[0].time_s < 5  # of the video, where fewer beats can be seen
    if _is_text(blob) and blob.box.width < 8 * blob.box.height:
        # Some of a clock's digits differ too little from the last to be seen, so seconds may be missing.
        beats = np.count_nonzero(np.abs(starts_s - starts_s.round()) <= slack_s)
        if beats >= max(3 if at_an_end and slack_s < 0.1 else 4, 0.7 * len(starts_s)):
            return True
    for period_s in np.abs(starts_s):
        if TICK_PERIODS_S[0] <= period_s <= TICK_PERIODS_S[1]:
            earlier, later = (_beats(side * starts_s, period_s, min(slack_s, period_s / 5)) for side in (-1, 1))
            needed = 4 if at_an_end and period_s > 0.7 else 6
            if 1 + earlier + later >= max(needed, 0.7 * len(starts_s)):
                return True
    return False


def _beats(starts_s: np.ndarray, period_s: float, slack_s: float) -> int:
    """How many starts follow zero, one period after another."""
    last_s, beats = 0.0, 0
    while (misses_s := np.abs(starts_s - last_s - period_s)).min() <= slack_s:
        last_s, beats = starts_s[misses_s.argmin()], beats + 1
    return beats


def _same_place(first: Box, second: Box) -> bool:
    if not first.touches(second) or not 1 / 2.5 < first.height / second.height < 2.5:
        return False
    if first.width <= 5 and first.height > 2 * first.width:
        return False  # a caret, blinking beside a typed letter
    return max(first.share_in(second), second.share_in(first)) > 0.6 and 1 / 12 < first.area / second.area < 12
