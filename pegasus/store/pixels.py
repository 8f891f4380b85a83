"""The settled screen at any time, from a store's pixel layer."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from pegasus.errors import StoreError
from pegasus.store.reader import StoreReader
from pegasus.store.tables import named, pixel_packets, settled_s
from pegasus.video.picture import Picture
from pegasus.video.sampling import TIME_SLACK_S
from pegasus.video.settled import decode_settled


def settled_picture(store: StoreReader, time_s: float) -> Picture:
    """While an event is under way this is its before-frame, and from its end on, its after-frame."""
    if not 0 <= time_s <= store.record.duration_s + TIME_SLACK_S:
        raise StoreError(
            f"{store.path}: {time_s} s is outside the recording, which lasts {store.record.duration_s:.3f} s"
        )
    steps = _steps(store)
    time_s += TIME_SLACK_S
    index = max(int(np.searchsorted(np.maximum.accumulate(np.fmin(steps["time_s"], steps["before_s"])), time_s)) - 1, 0)
    step = steps[index]
    # One event's after-frame may be the next one's before-frame, so either gives the same picture.
    end = step["pixels_after"] if time_s < step["end_s"] else step["pixels_end"]
    first = np.flatnonzero(steps["pixels_key"][: index + 1])[-1]
    return deque(_pictures(store, steps[first : index + 1], end), maxlen=1)[0]


def settled_times_s(store: StoreReader) -> list[float]:
    """The times of the frames that the pixel layer was made from, in its order."""
    steps = _steps(store)
    times_s = np.column_stack([steps["before_s"], settled_s(steps)])
    return times_s[~np.isnan(times_s)].tolist()


def settled_pictures(store: StoreReader) -> Iterator[tuple[float, Picture]]:
    return zip(settled_times_s(store), _pictures(store, _steps(store), np.inf), strict=True)


def _steps(store: StoreReader) -> np.ndarray:
    if "pixels" not in store.record.arrays:
        raise StoreError(f"{store.path}: pictures need the pixel layer; encode again with --pixels --overwrite")
    return named(store.read("steps"))


def _pictures(store: StoreReader, steps: np.ndarray, end: float) -> Iterator[Picture]:
    packets = pixel_packets(store, steps, end)
    return (picture.crop(store.grid.frame) for picture in decode_settled(packets))
