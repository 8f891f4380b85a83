"""A recording's pictures, from its pixel layer or from its video."""

import math
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

from pegasus.batch.sources import find_video
from pegasus.errors import VideoError
from pegasus.locations import local_file
from pegasus.recording import Recording
from pegasus.store.pixels import settled_pictures
from pegasus.video.picture import Frame, Picture
from pegasus.video.sampling import pictures_at, shown_at


class Pictures:
    """`video` is the recording's video, or a folder that holds it, if it has moved.

    The pixel layer is quicker to read, but has only the settled frames. With `between`, it is the second choice.
    """

    def __init__(self, recording: Recording, video: Path | None = None, between: bool = False) -> None:
        self._store, self._video = recording.store, None
        has_layer = "pixels" in recording.record.arrays
        try:
            if between or not has_layer:
                self._video = find_video(recording.path, recording.record.source, video)
        except VideoError:
            if not has_layer:
                raise

    def at(self, times_s: Iterable[float]) -> Iterator[tuple[float, Picture]]:
        """What is on screen at each distinct time, in time order."""
        if self._video is None:
            return shown_at((Frame(*pair) for pair in settled_pictures(self._store)), times_s)
        return self._from_video(self._video, times_s)

    def pairs(self, spans_s: list[tuple[float, float]]) -> Iterator[tuple[int, Picture, Picture]]:
        """Each span's index, with the pictures at its start and its end. Only those under way are held."""
        ending = sorted(range(len(spans_s)), key=lambda index: -spans_s[index][1])
        earliest_s = [math.inf, *accumulate((spans_s[index][0] for index in ending), min)]  # by how many are left
        held: dict[float, Picture] = {}
        for time_s, picture in self.at(time_s for span_s in spans_s for time_s in span_s):
            held[time_s] = picture
            while ending and spans_s[ending[-1]][1] <= time_s:
                index = ending.pop()
                yield index, held[spans_s[index][0]], picture
            held = {time_s: picture for time_s, picture in held.items() if time_s >= earliest_s[len(ending)]}

    def _from_video(self, video: Path, times_s: Iterable[float]) -> Iterator[tuple[float, Picture]]:
        with TemporaryDirectory() as scratch:
            yield from pictures_at(local_file(video, Path(scratch)), times_s, bool(self._store.record.damage))
