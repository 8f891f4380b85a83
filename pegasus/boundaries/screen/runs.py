"""Whether a change carries on an action after a pause: typing, scrolling and dragging all come in spurts."""

from pegasus.boundaries.screen.steps import MAX_LINE_HEIGHT_PX, STRONG_LEVELS, Blob, Role


def next_keystroke(earlier: list[Blob], later: list[Blob]) -> Blob | None:
    """The blob of `later`, if any, with which a line of text moved on from `earlier`."""
    # A counter in a status bar can move like typing, but then something else is the step's main change.
    least_score = max((blob.score for blob in later), default=0.0) - 1.5
    fresh = [new for new in later if new.score >= least_score and all(_moved(old, new) for old in earlier)]
    return next((new for new in fresh if any(_advance_px(old, new) for old in earlier)), None)


def has_wrapped(earlier: list[Blob], later: list[Blob]) -> bool:
    """Whether a letter has come at the start of the next line."""
    return any(
        new.box.x1 < old.box.x0 and 0 < new.box.y0 - old.box.y1 + 4 < 2 * max(old.box.height, 12)
        for old in earlier
        for new in later
    ) and all(new.box.side < MAX_LINE_HEIGHT_PX for new in later)


def is_fading(earlier: list[Blob], later: list[Blob]) -> bool:
    """Whether a slow fade has added up to another step that can be measured."""
    return all(blob.is_faint for blob in earlier + later) and any(
        new.box.share_in(old.box) > 0.7 for old in earlier for new in later
    )


def is_outcome(earlier: list[Blob], later: list[Blob]) -> bool:
    """Whether a button lit up softly, and then the window that holds it went."""
    return bool(earlier) and all(
        old.peak_levels < 1.5 * STRONG_LEVELS
        and any(old.box.share_in(new.box) == 1 and new.box.area > 10 * old.box.area for new in later)
        for old in earlier
    )


def _moved(earlier: Blob, later: Blob) -> bool:
    return (
        abs(earlier.box.x0 - later.box.x0) > 1
        or abs(earlier.box.x1 - later.box.x1) > 1
        or (not earlier.box.touches(later.box))
    )


def _advance_px(earlier: Blob, later: Blob) -> int:
    old, new = earlier.box, later.box
    low, height = sorted((old.height, new.height))
    if height > min(MAX_LINE_HEIGHT_PX, 2 * low + 8) or min(old.y1, new.y1) - max(old.y0, new.y0) < 0.4 * low:
        return 0
    # A keystroke changes one character, or shifts the rest of the line. A field that takes the focus does neither.
    if (old.width > 4 * height and new.x1 < old.x1 - 3 * height) or (
        old.width > 2 * old.height > 36 and earlier.is_hollow
    ):
        return 0
    narrow = old.width < 4 * height
    # Only the far edge moves after a space, which leaves the near edge where the caret was.
    advance_px = new.x1 - old.x1 if earlier.role is Role.CARET and abs(new.x0 - old.x0) < 2 else new.x0 - old.x0
    if narrow and new.x1 <= old.x1:
        return 0
    return advance_px if 2 <= advance_px <= 2 * max(height, 12) + old.width * narrow else 0
