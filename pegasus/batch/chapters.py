"""Cut one long video on many cores, by giving each chapter to a process of its own.

A process reads on past its chapter until the detector of a later one has taken over. From that event on, that later
chapter's process finds the same as it would have. So the steps are those of one pass, on any number of cores.
"""

import math
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

from pegasus.batch.cutting import Finished, Reading, cut_video
from pegasus.batch.scan_process import ScanProcess
from pegasus.boundaries.natural.sampling import Embed
from pegasus.boundaries.relay import chapter_at
from pegasus.boundaries.screen.detector import ScreenDetector
from pegasus.errors import PegasusError
from pegasus.tokens.cutter import Cuttings

MIN_THREADS = 4  # with fewer, decoding ahead of one detector keeps them as busy
MAX_HELD_STEPS = 1000  # about 0.6 GB


class _Cut(NamedTuple):
    step: Cuttings
    chapter: int | None  # whose detector was in charge; None after damage or a new size, which a later process misses


type _Message = _Cut | float | Finished


def count_chapters(reading: Reading) -> int:
    """How many can be read at once, to advantage."""
    settings = reading.settings
    # Other detectors and the pixel layer depend on all that came before.
    relayed = settings.domain == "screen" and settings.detector.score == "local" and not settings.pixels
    if not relayed or reading.threads < MIN_THREADS or reading.limit_s < math.inf:
        return 1
    return max(1, round(reading.video().seekable_s() / settings.detector.chapter_s))


def cut_in_chapters(reading: Reading, count: int) -> Generator[Cuttings | float | Finished]:
    unread, started = iter(range(count)), list[_Chapter]()
    # Chapters take about as long as each other, so they end in waves. A thin last wave would leave cores idle.
    at_once = math.ceil(count / max(1, count // reading.threads))
    reading = replace(reading, threads=max(1, reading.threads // count))

    def start_more() -> None:
        while len(started) < at_once and (index := next(unread, None)) is not None:
            started.append(_Chapter(reading, index))

    try:
        start_more()
        while not isinstance(message := next(started[0].messages), Finished):
            yield message.step if isinstance(message, _Cut) else message
            if not (isinstance(message, _Cut) and message.step.event and message.chapter):
                continue
            while len(started) > 1 and started[1].index <= message.chapter:
                takes_over = started[1].index == message.chapter and (yield from started[1].skip_past(message))
                started.pop(0 if takes_over else 1).process.close()
                start_more()
        yield message
    finally:
        for chapter in started:
            chapter.process.close()


class _Chapter:
    def __init__(self, reading: Reading, index: int) -> None:
        self.index, self.process = index, ScanProcess()
        self.messages: Iterator[_Message] = self.process.run(partial(_cut_chapter, reading, index), reading.path)

    def skip_past(self, wanted: _Cut) -> Generator[float, None, bool]:
        """Whether this process, too, found that event with that detector. It reports progress while it waits."""
        with suppress(PegasusError):  # the process in charge will come to the same fault in its turn
            for message in self.messages:
                if isinstance(message, float):
                    yield message
                elif isinstance(message, _Cut) and message.step.event and message.step.time_s >= wanted.step.time_s:
                    return (message.step.time_s, message.chapter) == (wanted.step.time_s, wanted.chapter)
        return False


def _cut_chapter(reading: Reading, index: int, _: Embed) -> Iterator[_Message]:
    """A later chapter's steps are held here until all are cut, so that the wait for its turn holds up no work."""
    chapter_s, detector = reading.settings.detector.chapter_s, ScreenDetector(reading.settings.detector)
    video = reading.video(from_s=index * chapter_s)
    messages = (
        _Cut(each, None if video.damage or video.size_changes_s else detector.chapter)
        if isinstance(each, Cuttings)
        else each
        for each in cut_video(reading, video, detector)
    )
    held: list[_Message] = []
    for message in messages if index else ():
        if isinstance(message, float):
            yield message
        else:
            held.append(message)
        if (
            detector.chapter > index
            or chapter_at(video.duration_s, chapter_s) > index + 1
            or len(held) > MAX_HELD_STEPS
        ):
            break
    yield from chain(held, messages)
