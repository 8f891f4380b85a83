"""The bounded memory over a long recording, and over the same twice: python benchmarks/ask.py DIR WORK [VLM]

DIR has one recording with its log, and WORK its store, as `pegasus eval qa DIR --no-answers --work WORK` leaves it.
The memories are kept there too.
"""

import statistics
import sys
import time
from pathlib import Path

import pegasus
from pegasus.vlm.asking import MEMORY_TOKENS
from pegasus.vlm.memory import VisualMemory
from pegasus.vlm.remembering import memory_of
from pegasus.vlm.tiles import Tiles
from pegasus.vlm.views import views_of
from pegasus_train.evaluation.events_labels import find_recordings
from pegasus_train.evaluation.qa import REPLY_TOKENS, is_in_memory, recalled
from pegasus_train.evaluation.qa_questions import logged_questions

QUESTIONS, TIMED = 200, 10


class KeptTiles(Tiles):
    kept: list

    def of_picture(self, picture, box):
        self.kept.append(super().of_picture(picture, box))
        return self.kept[-1]


def answer_s(file: Path, tiles: Tiles, question: str) -> float:
    started_s = time.perf_counter()
    blocks = recalled(VisualMemory.load(file), tiles, question, MEMORY_TOKENS)
    tiles.answer([block.tokens for block in blocks], question, REPLY_TOKENS)
    return time.perf_counter() - started_s


def main(folder: str, work: str, name: str | None = None) -> None:
    (labelled,) = find_recordings(Path(folder))
    recording, tiles = pegasus.load(Path(work, labelled.video.name + ".zarr")), KeptTiles(pegasus.open_vlm(name))
    tiles.kept, questions = [], logged_questions(labelled, QUESTIONS)
    once, twice = files = [Path(work, f"{name}.memory.safetensors") for name in ("once", "twice")]
    if not twice.exists():
        once.unlink(missing_ok=True)
        options = {"settings": pegasus.Settings(), "model": None, "video": None, "progress": True}
        memory = memory_of(recording.path, once, tiles, "any", **options)
        for tokens, view in zip(tiles.kept, views_of(recording.events, recording.store.grid.frame), strict=True):
            memory.write(tokens, view._replace(time_s=view.time_s + recording.duration_s))
        twice.write_bytes(memory.to_bytes())
    memory = VisualMemory.load(once)
    print(f"evidence: {statistics.mean(is_in_memory(memory, tiles, each) for each in questions):.3f}")
    times_s = [[answer_s(file, tiles, each.prompt) for file in files] for each in questions[:TIMED]]
    for file, own_s in zip(files, zip(*times_s, strict=True), strict=True):
        print(f"{file.name}: {file.stat().st_size / 1e6:.1f} MB, {statistics.median(own_s):.2f} s to answer")


if __name__ == "__main__":
    main(*sys.argv[1:])
