"""Answer a question about a video, a store, or the store that `watch` is writing."""

from dataclasses import dataclass, replace
from pathlib import Path

from pegasus.batch.run import recording_of
from pegasus.errors import UsageError
from pegasus.locations import Where, is_local, locate
from pegasus.recording import Recording
from pegasus.settings import Settings
from pegasus.store.format import read_record
from pegasus.store.index import is_store
from pegasus.tokens.model import Model, default_model
from pegasus.vlm.evidence import Chooser
from pegasus.vlm.interface import Part, Vlm, open_vlm, tiled
from pegasus.vlm.routing import Profile, router_of

MEMORY_SUFFIX = ".memory.safetensors"
MEMORY_TOKENS, IMAGE_TOKENS = 1024, 4096  # the most that a question reads by default
DENSE_FPS, DENSE_SHARE = 2, 0.1
ANSWER_TOKENS = 128
MAX_QUESTION_CHARACTERS = 10_000


@dataclass(frozen=True)
class Answer:
    answer: str
    visual_tokens: int
    evidence_s: list[float]


def ask(
    source: Where,
    question: str,
    *,
    vlm: Vlm | None = None,
    max_tokens: int | None = None,
    keep: Where | None = None,
    settings: Settings | None = None,
    model: Model | None = None,
    video: Where | None = None,
    progress: bool = False,
) -> Answer:
    """What is learnt of the source is kept in the folder `keep`, by default its own, so that it is read only once.

    A SmolVLM on this machine reads a memory of its own tokens. Any other model is shown frames and crops.
    """
    if not 0 < len(question.strip()) <= MAX_QUESTION_CHARACTERS:
        raise UsageError(f"a question must have 1 to {MAX_QUESTION_CHARACTERS:,} characters")
    place, settings, moved = locate(source), settings or Settings(), locate(video) if video else None
    folder = locate(keep) if keep else place.parent
    if not is_local(folder):
        raise UsageError(f"{source}: name a folder on a disk with --keep, for what is learnt of it")
    profile: Profile = "streaming" if is_store(place) and read_record(place).state == "writing" else "long"
    if not is_store(place):
        place.stat()  # before a model is loaded for nothing
    vlm, model = vlm or open_vlm(), model or default_model()
    folder.mkdir(parents=True, exist_ok=True)
    if not (local := tiled(vlm)):
        recording = recording_of(place, folder, settings=replace(settings, pixels=True), model=model)
        return _from_images(recording, question, vlm, max_tokens, model, moved)
    from pegasus.vlm.remembering import memory_of
    from pegasus.vlm.tiles import Tiles

    tiles, file = Tiles(local), folder / (place.name + MEMORY_SUFFIX)
    memory = memory_of(place, file, tiles, local.name, settings=settings, model=model, video=moved, progress=progress)
    budget = max_tokens or default_budget(tiles.tokens_each, memory.about.duration_s, MEMORY_TOKENS)
    blocks = memory.read(question, tiles.of_question(question), router_of(model)(question), profile, budget)
    times_s = sorted({round(time_s, 3) for block in blocks for time_s in block.views[:, 0].tolist()})
    text = tiles.answer([block.tokens for block in blocks], question, ANSWER_TOKENS)
    return Answer(text, sum(len(block.tokens) for block in blocks), times_s)


def default_budget(frame_tokens: int, duration_s: float, most: int) -> int:
    """A tenth of what every frame at 2 a second would cost, and at least one frame."""
    return max(min(int(DENSE_SHARE * DENSE_FPS * duration_s * frame_tokens), most), frame_tokens)


def _from_images(
    recording: Recording, question: str, vlm: Vlm, max_tokens: int | None, model: Model, video: Path | None
) -> Answer:
    chooser = Chooser(recording, model)
    budget = max_tokens or default_budget(chooser.cost(recording.store.grid.frame), recording.duration_s, IMAGE_TOKENS)
    evidence = chooser.evidence(chooser.views(question, budget), video)
    parts: list[Part] = [
        part for each in evidence for part in (f"At {each.time_s // 60:.0f}:{each.time_s % 60:04.1f}:", each.image)
    ]
    text = vlm.generate(["These are frames of a video, and crops of what changed.", *parts, question], ANSWER_TOKENS)
    return Answer(text, sum(each.tokens for each in evidence), sorted({round(each.time_s, 3) for each in evidence}))
