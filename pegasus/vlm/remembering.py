"""Fill a memory from a video or a store, or continue the one that was saved."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm

from pegasus.boundaries.protocol import run_detector
from pegasus.detection import detector_for
from pegasus.errors import VideoError
from pegasus.locations import size_and_time, write_whole
from pegasus.pictures import Pictures
from pegasus.recording import Recording
from pegasus.settings import Settings
from pegasus.store.index import is_store
from pegasus.tokens.model import Model
from pegasus.video.picture import Picture
from pegasus.video.reader import Video
from pegasus.vlm.memory import MEMORY_VERSION, About, MemorySettings, VisualMemory
from pegasus.vlm.tiles import Tiles
from pegasus.vlm.views import View, view_after, views_of


def memory_of(
    source: Path,
    file: Path,
    tiles: Tiles,
    name: str,
    *,
    settings: Settings,
    model: Model | None,
    video: Path | None,
    progress: bool,
) -> VisualMemory:
    """`name` is the VLM's. A saved memory of this source is used as it is, and no picture is read."""
    saved = VisualMemory.load(file) if file.exists() else None
    memory = saved if saved and saved.about.model == name else None
    fresh = VisualMemory(About(MEMORY_VERSION, MemorySettings(), name, ""), tiles.width)
    if is_store(source):
        recording = Recording(source)
        views = views_of(recording.events, recording.store.grid.frame)
        memory = (
            memory if memory and memory.about.source == _digest(recording, views[: memory.about.written]) else fresh
        )
        new, memory.about.source = views[memory.about.written :], _digest(recording, views)
        memory.about.duration_s = recording.duration_s
        if not new:
            return memory
        pictures = _of_store(recording, new, video)
    else:
        fresh.about.source = repr((size_and_time(source), settings.in_use()))
        if memory and memory.about.source == fresh.about.source:
            return memory
        memory, pictures = fresh, _of_video(source, settings, model, fresh.about)
    for view, picture in tqdm(pictures, "remembering", unit=" events", leave=False, disable=None if progress else True):
        memory.write(tiles.of_picture(picture, view.box), view)
    with TemporaryDirectory(dir=file.parent, prefix=".unfinished-") as scratch:
        write_whole(file, memory.to_bytes(), Path(scratch))
    return memory


def _digest(recording: Recording, views: list[View]) -> str:
    opening = recording.store.read("embeddings" if "embeddings" in recording.record.arrays else "tokens", 0, 1)
    return hashlib.sha256(opening.tobytes() + repr(views).encode()).hexdigest()


def _of_store(recording: Recording, views: list[View], video: Path | None) -> Iterator[tuple[View, Picture]]:
    boxes = dict(views)
    return ((View(time_s, boxes[time_s]), picture) for time_s, picture in Pictures(recording, video).at(boxes))


def _of_video(path: Path, settings: Settings, model: Model | None, about: About) -> Iterator[tuple[View, Picture]]:
    """Only the detector runs, so idle time costs no more than its decoding."""
    video, detector = Video(path), detector_for(settings, model)
    frames = iter(video)
    first = next(frames)
    detector.push(first.picture, first.time_s)
    view = View(first.time_s, first.picture.box)
    yield view, first.picture
    for event in run_detector(detector, frames):
        assert event.after
        view = view_after(view, event.after.time_s, event.boxes, first.picture.box)
        yield view, event.after.picture
    if video.damage:
        raise VideoError(f"{path}: only a part can be read ({video.damage}); encode it, and ask its store")
    about.duration_s = video.duration_s
