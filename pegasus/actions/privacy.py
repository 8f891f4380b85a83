"""Withhold typed text unless its characters can be read on screen, where the typing made them appear."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path

import cv2
import numpy as np
from msgspec.structs import replace

from pegasus.actions.keys import UNKNOWN
from pegasus.actions.log import Action
from pegasus.actions.ocr import BULLETS, LIKE_BULLETS, read_text
from pegasus.boundaries.pixels import changed_pixels
from pegasus.boundaries.protocol import Event
from pegasus.geometry import Box
from pegasus.video import Picture
from pegasus.video.sampling import pictures_at

LEAD_S = 0.06  # the look before typing, and before the next action
SETTLE_S = 0.4
MAX_LINES = 6
SEEN_SHARE = 0.75
MAX_UNSEEN_RUN = 2  # characters in a row for which the screen shows nothing


def masked(action: Action) -> Action:
    return replace(action, text=None, masked=True) if action.type == "type" else action


def keep_seen_text(actions: list[Action], events: Sequence[Event], video: Path) -> list[Action]:
    """`actions` are on the video's clock."""
    looks = {
        index: _look_times_s(actions, index, events) for index, action in enumerate(actions) if action.type == "type"
    }
    seen, before = set(), {}
    for time_s, picture in pictures_at(video, (time_s for times_s in looks.values() for time_s in times_s)):
        for index in [index for index, times_s in looks.items() if time_s in times_s]:
            if time_s == looks[index][0]:
                before[index] = picture
            elif index not in seen and _appeared(actions[index], before[index], picture, _boxes(events, looks[index])):
                seen.add(index)
            if time_s == looks[index][-1]:
                del before[index], looks[index]
    return [action if index in seen else masked(action) for index, action in enumerate(actions)]


def without_secrets(task: str | None, logged: list[Action], kept: list[Action]) -> str | None:
    """A task such as "log in with hunter2" must not give away what was masked."""
    secrets = {(old.text or "").strip() for old, new in zip(logged, kept, strict=True) if new.masked}
    for secret in sorted((secret for secret in secrets if len(secret) > 2), key=len, reverse=True):
        task = task and re.sub(re.escape(secret), "[masked]", task, flags=re.IGNORECASE)
    return task


def _look_times_s(actions: list[Action], index: int, events: Sequence[Event]) -> list[float]:
    """Before the typing, then when it should be on screen. Enter often clears it, and its time may be a guess."""
    action = actions[index]
    next_s = actions[index + 1].time_s if index + 1 < len(actions) else np.inf
    # Some logs give one time for a whole string, so the end of its event is the better guide.
    ends_s = [
        event.end_s for event in events if event.start_s <= action.end_s + SETTLE_S and event.end_s >= action.time_s
    ]
    settled_s = max(action.end_s + SETTLE_S, *ends_s, 0)
    afters_s = {
        min(time_s, next_s - margin_s) for time_s in (action.end_s + SETTLE_S, settled_s) for margin_s in (LEAD_S, 0)
    }
    return [action.time_s - LEAD_S, *sorted(time_s for time_s in afters_s if time_s > action.time_s - LEAD_S)]


def _boxes(events: Sequence[Event], times_s: list[float]) -> list[Box]:
    """Only what the detector put down to an action counts, so that a clock's digits vouch for nothing."""
    return [
        box for event in events if event.start_s <= times_s[-1] and event.end_s >= times_s[0] for box in event.boxes
    ]


def _appeared(action: Action, before: Picture, after: Picture, boxes: list[Box]) -> bool:
    text = _squeezed(action.text or "")
    if UNKNOWN in text or set(text) <= LIKE_BULLETS:
        return False
    allowed = np.zeros(after.y.shape, np.uint8)
    for box in boxes:
        allowed[box.padded(4).clipped(after.box).slices] = 255
    new, old = "", ""
    for line in _lines(changed_pixels(before, after) & allowed, after.box):
        new, old = new + _read(after.crop(line)), old + _read(before.crop(line))
        # What stood there before, such as the label "Password", is not the result of typing.
        if shows(new, text) and (new.count(text) > old.count(text) or not shows(old, text)):
            return True
    return False


def shows(read: str, text: str) -> bool:
    """Whether `read` has `text` in it, allowing for misread characters but hardly for missing ones."""
    if text in read or len(text) < 4:
        return text in read
    matcher = SequenceMatcher(None, text, read, autojunk=False)
    anchor = matcher.find_longest_match()
    start = anchor.b - anchor.a
    window = read[max(start - MAX_UNSEEN_RUN, 0) : start + len(text) + MAX_UNSEEN_RUN]
    edits = SequenceMatcher(None, text, re.sub(f"[{BULLETS}]{{2,}}", "", window), autojunk=False).get_opcodes()
    same = sum(stop - first for kind, first, stop, _, _ in edits if kind == "equal")
    longest_miss = max(stop - first for kind, first, stop, _, _ in edits if kind != "equal")
    return same >= SEEN_SHARE * len(text) and longest_miss <= MAX_UNSEEN_RUN


def _squeezed(text: str) -> str:
    return "".join(text.casefold().split())


def _lines(changed: np.ndarray, frame: Box) -> list[Box]:
    """The largest patches of change, joined along lines of text, in reading order."""
    joined = cv2.morphologyEx(changed, cv2.MORPH_CLOSE, np.ones((3, 41), np.uint8))
    stats = cv2.connectedComponentsWithStats(joined)[2][1:].tolist()
    patches = sorted(
        (Box(x, y, x + width, y + height) for x, y, width, height, _ in stats if height >= 5), key=lambda box: -box.area
    )
    return sorted(
        (box.padded(4).scaled(0.5).scaled(2).clipped(frame) for box in patches[:MAX_LINES]),
        key=lambda box: (box.y0, box.x0),
    )


def _read(crop: Picture) -> str:
    return _squeezed(read_text(crop.rgb()))
