"""Score question answering, and the evidence that it is given, beside uniform and recent frames."""

from collections import defaultdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.stats import binomtest
from tqdm import tqdm

from pegasus.actions.idm.run import label_many
from pegasus.errors import UsageError
from pegasus.geometry import Box
from pegasus.pictures import Pictures
from pegasus.recording import Recording
from pegasus.settings import Settings
from pegasus.store.format import SUFFIX
from pegasus.tokens.model import default_model
from pegasus.vlm.asking import MEMORY_SUFFIX
from pegasus.vlm.evidence import Chooser
from pegasus.vlm.interface import Vlm, tiled
from pegasus.vlm.memory import Block, VisualMemory
from pegasus.vlm.routing import router_of
from pegasus.vlm.views import View
from pegasus_train.evaluation.events_labels import find_recordings
from pegasus_train.evaluation.qa_questions import Question, gui_world_questions, logged_questions

if TYPE_CHECKING:
    from pegasus.vlm.local import LocalVlm
    from pegasus.vlm.tiles import Tiles

TOKEN_PX, FRAME_TOKENS = 64, 64  # SmolVLM's
EVIDENCE_TOKENS = 4096
REPLY_TOKENS = 4
type Flags = dict[str, list[bool]]


def evaluate_qa(
    folder: Path, work: Path, vlm: Vlm | None, *, annotations: Path | None, each: int, max_tokens: int
) -> dict[str, Any]:
    """With no `vlm`, only the evidence of `frames_for` is scored. Stores and memories stay in `work`."""
    if annotations:
        questions = gui_world_questions(annotations, folder)
    else:
        questions = [
            question for recording in find_recordings(folder) for question in logged_questions(recording, each)
        ]
    if not questions:
        raise UsageError(f"{annotations or folder}: it gives no questions")
    local = tiled(vlm) if vlm else None
    if vlm and not local:
        raise UsageError("the memory can be scored only with a SmolVLM or Idefics3 model on this machine")
    right: Flags = defaultdict(list)
    shown: Flags = defaultdict(list)
    questions.sort(key=lambda question: question.video)
    for video, group in groupby(
        tqdm(questions, "questions", leave=False, disable=None), lambda question: question.video
    ):
        out, own = work / video.parent.relative_to(folder), list(group)
        # Typed text is found through the IDM's predictions, never through the log that the questions came from.
        if problems := label_many(video, out).run.problems:
            raise UsageError(str(problems[0].problem))
        recording = Recording(out / (video.name + SUFFIX))
        _score_evidence(recording, [question for question in own if question.box], shown)
        if local:
            _score_answers(recording, own, local, max_tokens, right, shown)
    kinds = [question.kind for question in questions]
    scores: dict[str, Any] = {
        "questions": len(questions),
        "chance": float(np.mean([1 / len(each.options) for each in questions])),
    }
    scores["evidence"] = {name: _summary(flags, shown["store"], kinds) for name, flags in shown.items()}
    scores["accuracy"] = {name: _summary(flags, right["memory"], kinds) for name, flags in right.items()}
    return scores


def _frames(recording: Recording, tokens: int) -> dict[str, list[View]]:
    count, frame, end_s = max(tokens // FRAME_TOKENS, 1), recording.store.grid.frame, recording.duration_s
    times_s = {
        "uniform": (np.arange(count) + 0.5) / count * end_s,
        "recent": np.maximum(end_s - np.arange(count)[::-1] / 2, 0),
    }
    return {name: [View(time_s, frame) for time_s in np.unique(own).tolist()] for name, own in times_s.items()}


def _score_evidence(recording: Recording, questions: list[Question], shown: Flags) -> None:
    chooser = Chooser(recording, token_px=TOKEN_PX)
    for question in questions:
        views = {"store": chooser.views(question.prompt, EVIDENCE_TOKENS)} | _frames(recording, EVIDENCE_TOKENS)
        for name, own in views.items():
            shown[name].append(question.is_shown_by(own))


def _score_answers(
    recording: Recording, questions: list[Question], vlm: LocalVlm, max_tokens: int, right: Flags, shown: Flags
) -> None:
    from pegasus.vlm.remembering import memory_of
    from pegasus.vlm.tiles import Tiles

    tiles, file = Tiles(vlm), recording.path.with_name(recording.path.name + MEMORY_SUFFIX)
    memory = memory_of(
        recording.path, file, tiles, vlm.name, settings=Settings(), model=None, video=None, progress=True
    )
    fixed = {
        name: [
            tiles.of_picture(picture, picture.box)
            for _, picture in Pictures(recording).at(view.time_s for view in views)
        ]
        for name, views in _frames(recording, max_tokens).items()
    }
    for question in questions:
        blocks = {
            "memory": [block.tokens for block in recalled(memory, tiles, question.prompt, max_tokens)],
            **fixed,
            "no video": [],
        }
        for name, own in blocks.items():
            right[name].append(question.is_answered_by(tiles.answer(own, question.prompt, REPLY_TOKENS)))
        if question.box:
            shown["memory"].append(is_in_memory(memory, tiles, question))


def is_in_memory(memory: VisualMemory, tiles: Tiles, question: Question) -> bool:
    """Whether some of the tokens that are read came from a picture that shows the answer."""
    blocks = recalled(memory, tiles, question.prompt, EVIDENCE_TOKENS)
    rows = {tuple(row) for block in blocks for row in block.views.tolist()}
    return question.is_shown_by([View(time_s, Box(*box)) for time_s, *box in rows])


def recalled(memory: VisualMemory, tiles: Tiles, question: str, max_tokens: int) -> list[Block]:
    return memory.read(question, tiles.of_question(question), router_of(default_model())(question), "long", max_tokens)


def _summary(flags: list[bool], ours: list[bool], kinds: list[str]) -> dict[str, float]:
    """`p` is from McNemar's exact test against ours."""
    own, other, kind = np.array(flags), np.array(ours), np.array(kinds)
    summary = {"all": float(own.mean()), **{name: float(own[kind == name].mean()) for name in sorted(set(kinds))}}
    differing = int((own != other).sum())
    return summary | ({"p": float(binomtest(int((own & ~other).sum()), differing).pvalue)} if differing else {})
