"""Whether a change carries on an action after a pause: typing, scrolling and dragging all come in spurts."""

from __future__ import annotations

from pegasus.boundaries.screen.steps import MAX_LINE_HEIGHT_PX, Blob


def typing_advance_px(earlier: Blob, later: Blob) -> int:
    """How far the text's end moved if `later` is the next keystroke after `earlier`; otherwise zero."""
    old, new = earlier.box, later.box
    low, height = sorted((old.height, new.height))
    if height > min(MAX_LINE_HEIGHT_PX, 2 * low + 8) or min(old.y1, new.y1) - max(old.y0, new.y0) < 0.4 * low:
        return 0
    # A keystroke changes one character, or shifts the rest of the line. A field that takes the focus does neither.
    if (old.width > 4 * height and new.x1 < old.x1 - 3 * height) or (
        old.width > 2 * old.height > 36 and earlier.is_hollow
    ):
        return 0
    advance_px = new.x0 - old.x0
    if old.width < 4 * height and advance_px * (new.x1 - old.x1) <= 0:
        return 0
    reach_px = 1.5 * max(height, 12) + (old.width if old.width < 4 * height else 0)
    return advance_px if 2 <= abs(advance_px) <= reach_px else 0
