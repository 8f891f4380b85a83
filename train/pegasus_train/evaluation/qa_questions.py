"""Multiple-choice questions: made from the recording maker's logs, or read from GUI-World's annotations."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import Any

import msgspec

from pegasus.actions.readers.text import read_json, read_json_lines
from pegasus.errors import LogError
from pegasus.geometry import Box
from pegasus.vlm.views import View
from pegasus_train.evaluation.events_labels import Action, Labelled
from pegasus_train.recorder.programs import load_words

LETTERS = "ABCDEFGH"
DEEDS = {"click": "clicked", "type": "typed text", "scroll": "scrolled", "drag": "dragged"}
POPUPS = {"menu": "a menu", "dropdown": "a menu", "dialog": "a dialog"}
SEEN_SHARE = 0.7  # of the change that answers a question


@dataclass(frozen=True)
class Question:
    video: Path
    kind: str
    text: str
    options: tuple[str, ...]
    right: int
    span_s: tuple[float, float] | None = None  # while the answer is on screen
    box: Box | None = None

    @property
    def prompt(self) -> str:
        options = "".join(f"{letter}. {option}\n" for letter, option in zip(LETTERS, self.options, strict=False))
        return f"{self.text}\n{options}Answer with the letter."

    def is_answered_by(self, reply: str) -> bool:
        letter = re.search(rf"\b[{LETTERS[: len(self.options)]}]\b", reply)
        return letter is not None and letter[0] == LETTERS[self.right]

    def is_shown_by(self, views: list[View]) -> bool:
        assert self.span_s and self.box
        return any(
            self.span_s[0] <= view.time_s < self.span_s[1] and self.box.share_in(view.box) >= SEEN_SHARE
            for view in views
        )


def logged_questions(recording: Labelled, count: int) -> list[Question]:
    """About as many of each kind. Half of the kinds name a time, and half do not."""
    rng, by_kind = Random(recording.video.name), dict[str, list[Question]]()
    for question in _all_questions(recording, rng):
        by_kind.setdefault(question.kind, []).append(question)
    ranked = [
        (rank, rng.random(), each) for own in by_kind.values() for rank, each in enumerate(rng.sample(own, len(own)))
    ]
    return [question for *_, question in sorted(ranked, key=lambda row: row[:2])[:count]]


def _all_questions(recording: Labelled, rng: Random) -> Iterator[Question]:
    acts = [action for action in recording.actions if action.visible and action.type != "move"]
    texts = [(action.text or "").strip() for action in acts]
    earlier, typed = None, "\n".join(texts)
    for (action, text), (following, _) in pairwise(zip(acts, texts, strict=True)):
        if action.box is None:
            continue

        def question(
            kind: str, asked: str, right: str, wrong: list[str], action: Action = action, until_s: float = following.t
        ) -> Question:
            options = rng.sample([right, *wrong], len(wrong) + 1)
            box = Box(*map(round, action.box or ()))
            return Question(
                recording.video,
                kind,
                asked,
                tuple(options),
                options.index(right),
                ((action.t_last_change or action.settled_s) - 0.1, until_s + 0.05),
                box,
            )

        clock = f"{action.t // 60:.0f}:{action.t % 60:04.1f}"
        if deed := DEEDS.get(action.type):
            yield question("action", f"What did the user do at {clock}?", deed, sorted({*DEEDS.values()} - {deed}))
        opened = re.match(r"open a (?:context )?(menu|dropdown|dialog)", action.note)
        if opened or action.type in DEEDS:
            state = POPUPS[opened[1]] if opened else "neither"
            if opened or (action.type != "click" and rng.random() < 0.3):
                yield question(
                    "menu", f"What was open just after {clock}?", state, sorted({*POPUPS.values(), "neither"} - {state})
                )
        if len(text) > 3 and texts.count(text) == 1:
            invented = (" ".join(rng.choices(load_words(), k=len(text.split()))) for _ in range(50))
            if len(wrong := [each for each in dict.fromkeys(invented) if each not in typed][:3]) == 3:
                yield question("text", "Which of these did the user type?", text, wrong)
            others = sorted({each for each in texts if len(each) > 3} - {text, earlier})
            if earlier and len(others) >= 3:
                yield question("order", f'What did the user type next after "{earlier}"?', text, rng.sample(others, 3))
        earlier = (text if len(text) > 3 and texts.count(text) == 1 else None) if text else earlier


class _Choice(msgspec.Struct, rename={"question": "Question", "options": "Options", "right": "Correct Answer"}):
    question: str
    options: list[str] | dict[str, str]
    right: str


def gui_world_questions(annotations: Path, root: Path) -> list[Question]:
    """Its two multiple-choice questions for each video. The open ones would need a judge."""
    rows = (
        [(1, read_json(annotations, dict[str, Any]))]
        if annotations.suffix.lower() == ".json"
        else read_json_lines(annotations, dict[str, Any])
    )
    questions = []
    for line, row in rows:
        for kind in (kind for kind in ("MCQA", "Reasoning") if row.get(kind)):
            try:
                choice, video = msgspec.convert(row[kind], _Choice), root / msgspec.convert(row.get("video_path"), str)
            except msgspec.ValidationError as error:
                raise LogError(f"{annotations}, line {line}: {kind}: {error}") from None
            listed = choice.options.values() if isinstance(choice.options, dict) else choice.options
            options = tuple(re.sub(r"^\W*[A-H][.):\]]+\s*", "", option) for option in listed)
            letter = re.match(rf"\W*([{LETTERS[: len(options)] or '?'}])\b", choice.right)
            if letter is None:
                raise LogError(f"{annotations}, line {line}: {kind}: its correct answer names none of its options")
            questions.append(Question(video, kind, choice.question, options, LETTERS.index(letter[1])))
    return questions
