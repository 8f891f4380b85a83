"""Events as a table and as subtitles. Names and typed text stay text in both."""

import csv
import html
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import TextIO

from pegasus.actions.known import in_words, known_actions
from pegasus.actions.log import Action
from pegasus.recording import Recording
from pegasus.tokens.steps import RecordedEvent

COLUMNS = (
    *("recording", "event", "start_s", "end_s", "boxes", "pointer_x", "pointer_y", "flags", "continuing", "score"),
    *("action_types", "text", "actions", "confidence"),
)
FORMULA_OPENERS = tuple("=+-@\t\r\n")
CUE_S = 1.5  # an event that is over in a frame stays on screen long enough to read


def write_csv(recordings: Iterable[tuple[str, Recording]], file: TextIO) -> None:
    writer = csv.writer(file)
    writer.writerow(COLUMNS)
    for name, recording in recordings:
        for index, (event, actions) in enumerate(_with_actions(recording)):
            confidences = [action.confidence for action in actions if action.confidence is not None]
            row = [
                *(name, index, round(event.start_s, 3), round(event.end_s, 3)),
                "; ".join(" ".join(map(str, box)) for box in event.boxes),
                *(event.pointer or (None, None)),
                *(" ".join(event.flags), int(event.continuing), round(event.score, 3)),
                " ".join(action.type for action in actions),
                " ".join(action.text for action in actions if action.text),
                *("; ".join(map(in_words, actions)), min(confidences, default=None)),
            ]
            # A spreadsheet would run such a cell as a formula.
            writer.writerow(f"'{cell}" if isinstance(cell, str) and _looks_like_formula(cell) else cell for cell in row)


def write_vtt(recording: Recording, file: TextIO) -> None:
    file.write("WEBVTT\n")
    starts_s = pairwise([*(event.start_s for event in recording.events), recording.duration_s])
    for index, ((event, actions), (start_s, next_s)) in enumerate(zip(_with_actions(recording), starts_s, strict=True)):
        end_s = max(min(start_s + CUE_S, next_s), event.end_s, start_s + 0.001)
        regions = ", ".join(f"{box.width}x{box.height} at {box.x0}, {box.y0}" for box in event.boxes)
        words = "; ".join(map(in_words, actions)) or " ".join([*event.flags, "change", regions])
        file.write(
            f"\n{index}\n{_stamp(start_s)} --> {_stamp(end_s)}\n{html.escape(' '.join(words.split()), quote=False)}\n"
        )


def _with_actions(recording: Recording) -> Iterator[tuple[RecordedEvent, list[Action]]]:
    return (
        (recording.events[entry.event], entry.actions) for entry in known_actions(recording) if entry.event is not None
    )


def _looks_like_formula(cell: str) -> bool:
    return cell.lstrip(" ").startswith(FORMULA_OPENERS)


def _stamp(time_s: float) -> str:
    minutes, milliseconds = divmod(round(1000 * time_s), 60_000)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{milliseconds / 1000:06.3f}"
