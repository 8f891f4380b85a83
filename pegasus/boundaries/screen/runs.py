"""Whether a change carries on an action after a pause: typing, scrolling and dragging all come in spurts."""

from __future__ import annotations

from pegasus.boundaries.screen.steps import Blob

MAX_LINE_HEIGHT_PX = 64


def continues_typing(earlier: Blob, later: Blob) -> bool:
    """Whether `later` is the next character, or the next deletion, on the line of `earlier`."""
    old, new = earlier.box, later.box
    height = max(old.height, new.height, 12)
    if height > MAX_LINE_HEIGHT_PX or min(old.y1, new.y1) - max(old.y0, new.y0) < 0.4 * min(old.height, new.height):
        return False
    advance = abs(new.x0 - old.x0)
    return 2 <= advance <= 2.2 * height + (old.width if old.width < 6 * height else 0)
