"""Read what was typed from the screen: what stands on the lines of typing afterwards, and did not before."""

import math
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pegasus.actions.idm.clues import changes_between
from pegasus.actions.log import Action
from pegasus.actions.ocr import BULLETS, LIKE_BULLETS, MAX_LINE_PX, read_text
from pegasus.boundaries.pixels import changed_pixels
from pegasus.geometry import Box, hull
from pegasus.pictures import Pictures
from pegasus.recording import Recording
from pegasus.video.picture import Picture

SLACK_S = 0.3  # in a predicted time
LAST_LOOK_S = 0.25
INK_LEVELS = 50
FASTEST_PER_S = 100


class _Stroke(NamedTuple):
    time_s: float
    box: Box
    keystrokes: float


@dataclass(frozen=True)
class _Typing:
    action: int
    before_s: float
    after_s: float
    lines: list[Box]
    most_characters: int  # more than this came too fast for typing, so they are some other text


def with_typed_text(actions: list[Action], recording: Recording, pictures: Pictures) -> list[Action]:
    """Text that cannot be read, such as a password, stays masked."""
    runs, actions = _typing_runs(actions, recording), list(actions)
    for index, before, after in pictures.pairs([(run.before_s, run.after_s) for run in runs]):
        text = " ".join(filter(None, (_read_line(before, after, line) for line in runs[index].lines)))
        if 0 < len(text) <= runs[index].most_characters and not _is_bullets(text):
            actions[runs[index].action] = replace(actions[runs[index].action], text=text, masked=False)
    return actions


def _is_bullets(text: str) -> bool:
    alike = len(text) > 3 and set(text) <= LIKE_BULLETS and len(set(text)) < 3
    return alike or sum(map(text.count, BULLETS.strip("."))) > len(text) / 2


def _typing_runs(actions: list[Action], recording: Recording) -> list[_Typing]:
    trace, events, runs = recording.trace, recording.events, []
    times_s = trace["time_s"].astype(float)
    starts_s, ends_s = np.array([(event.start_s, event.end_s) for event in events]).reshape(-1, 2).T
    for index, action in enumerate(actions):
        if action.type != "type":
            continue
        first = min(int(np.abs(starts_s - action.time_s).argmin()), int(np.searchsorted(ends_s, action.time_s)))
        last = max(first, int(np.searchsorted(starts_s, action.end_s)) - 1)
        opens_event = not index or actions[index - 1].time_s < starts_s[first] - SLACK_S
        start_s = starts_s[first] if opens_event else max(starts_s[first], action.time_s - SLACK_S)
        changes = changes_between(trace, times_s, start_s, ends_s[last])
        lines, typed_s = _lines(changes)
        if lines:
            # Enter may follow within the same event, and clear the text.
            next_s = min(changes["time_s"][changes["time_s"] > typed_s], default=math.inf)
            after_s = events[last].after_s if next_s == math.inf else min(typed_s + LAST_LOOK_S, next_s - 0.01)
            most_characters = 2 + round(FASTEST_PER_S * (typed_s - start_s))
            runs.append(_Typing(index, events[first].before_s, float(after_s), lines, most_characters))
    return runs


def _lines(changes: np.ndarray) -> tuple[list[Box], float]:
    """The lines along which letters came, and when the last did. Counters and echoes elsewhere change too."""
    chains: list[list[_Stroke]] = []
    for moment in changes:
        new = _Stroke(float(moment["time_s"]), Box(*(int(moment[name]) for name in Box._fields)), moment["keystrokes"])
        if new.box.height <= MAX_LINE_PX:
            chain = next((chain for chain in chains if _follows(chain[-1].box, new.box)), None)
            if chain is None:
                chains.append(chain := [])
            chain.append(new)
    if not chains:
        return [], 0.0
    kept = [max(chains, key=lambda chain: sum(stroke.keystrokes for stroke in chain))]
    for chain in chains:
        kept = [*kept, chain] if _wraps(kept[-1], chain) else [chain, *kept] if _wraps(chain, kept[0]) else kept
    return [_line_box([stroke.box for stroke in chain]) for chain in kept], kept[-1][-1].time_s


def _follows(old: Box, new: Box) -> bool:
    on_one_line = min(old.y1, new.y1) - max(old.y0, new.y0) > 0.4 * min(old.height, new.height)
    return on_one_line and old.x0 - 2 <= new.x0 <= old.x1 + 4 * old.height


def _wraps(first: list[_Stroke], second: list[_Stroke]) -> bool:
    old, new = first[-1], second[0]
    below = 0.5 < (new.box.y0 - old.box.y0) / old.box.height < 2.5
    return below and new.box.x0 < old.box.x0 and new.time_s > old.time_s and min(len(first), len(second)) > 1


def _line_box(boxes: list[Box]) -> Box:
    usual_px = np.median([box.height for box in boxes])
    band = hull(box for box in boxes if box.height <= 1.5 * usual_px + 4)
    return band._replace(x0=boxes[0].x0, x1=boxes[-1].x1)


def _read_line(before: Picture, after: Picture, line: Box) -> str:
    row = Box(0, line.y0 - 2, after.box.x1, line.y1 + 2).scaled(0.5).scaled(2).clipped(after.box)
    old, new = before.crop(row), after.crop(row)
    columns = np.flatnonzero(changed_pixels(old, new).any(axis=0))
    # Changes further than a wide space from the keystrokes are a counter's or a label's.
    stretches = np.split(columns, 1 + np.flatnonzero(np.diff(columns) > line.height))
    stretches = [each for each in stretches if len(each) and each[0] < line.x1 and each[-1] >= line.x0]
    if not stretches:
        return ""
    columns = np.concatenate(stretches)
    span = slice(max(columns[0] - 1, 0), columns[-1] + 2)
    return _without_shifted(*(_read(picture.rgb()[:, span]) for picture in (new, old)))


def _read(rgb: np.ndarray) -> str:
    paper = np.median(rgb.reshape(-1, 3), axis=0)
    ink = np.abs(rgb - paper).max(axis=2) > INK_LEVELS
    # A caret, or a field's edge, would be read as a letter. It is taller than any, or the last and tallest stroke.
    heights_px = ink.sum(axis=0)
    last = np.arange(len(heights_px)) >= np.flatnonzero(heights_px > 2).max(initial=0) - 2
    tallest = heights_px >= max(0.95 * heights_px.max(), 0.55 * len(ink))
    strokes = np.convolve((heights_px >= max(0.8 * len(ink), 11)) | (last & tallest), np.ones(3))[1:-1] > 0
    rules = ink.mean(axis=1) > 0.95 if ink.shape[1] > 2 * len(ink) else np.zeros(len(ink), bool)
    erased = strokes | rules[:, None]
    if np.count_nonzero(ink & ~erased) < 4:
        return ""
    cleaned = np.where(erased[..., None], paper, rgb)
    framed = np.tile(paper, (len(rgb) + 4, rgb.shape[1] + 2 * len(rgb), 1))
    framed[2:-2, len(rgb) : -len(rgb)] = cleaned
    return read_text(framed.astype(np.uint8)).strip().strip("|")


def _without_shifted(new: str, old: str) -> str:
    """Typing into a line pushes the rest of it along, so the new line may end with the start of the old one."""
    best = max(range(len(new) + 1), key=lambda typed: _overlap(new[typed:], old))
    return new[:best].strip() if _overlap(new[best:], old) >= min(3, max(len(old), 1)) else new


def _overlap(rest: str, old: str) -> float:
    if not rest or not (rest[0] == old[:1] or old[1:3] in (rest[1:3], rest[:2])):
        return 0
    start = old[: len(rest) + 2]
    same = sum(block.size for block in SequenceMatcher(None, rest, start, autojunk=False).get_matching_blocks())
    return same - 2 * (len(rest) - same)
