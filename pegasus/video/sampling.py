"""The pictures that a video shows at given times."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from pegasus.video.picture import Frame, Picture
from pegasus.video.reader import Video

TIME_SLACK_S = 1e-4  # a time that was printed and typed back has been rounded


def pictures_at(video: Path, times_s: Iterable[float], damaged: bool = False) -> Iterator[tuple[float, Picture]]:
    """What is on screen at each distinct time, in time order. In a `damaged` video, that may come from long before."""
    wanted_s = list(times_s)
    return shown_at(Video(video, only_at_s=None if damaged else wanted_s), wanted_s)


def shown_at(frames: Iterable[Frame], times_s: Iterable[float]) -> Iterator[tuple[float, Picture]]:
    waiting, shown = sorted(set(times_s), reverse=True), None
    for frame in frames if waiting else ():
        while shown and waiting and waiting[-1] + TIME_SLACK_S < frame.time_s:
            yield waiting.pop(), shown
        if not waiting:
            return
        shown = frame.picture
    while shown and waiting:
        yield waiting.pop(), shown
