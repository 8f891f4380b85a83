"""How a store names its video, and how the video is found and recognised again."""

import hashlib
import os
import posixpath
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from pathlib import Path

from pegasus.errors import VideoError
from pegasus.locations import is_local, retried, size_and_time
from pegasus.store.format import Source

READ_BYTES = 8 << 20


def relative_name(video: Path, store: Path) -> str:
    """The video's path from the folder that holds the store; its bare name if no path leads there."""
    if is_local(video) and is_local(store):
        with suppress(ValueError):  # they are on different drives
            path = os.path.relpath(os.path.realpath(video.parent), os.path.realpath(store.parent))
            return video.name if path == "." else f"{path.replace(os.sep, '/')}/{video.name}"
    elif video.anchor == store.anchor and not is_local(video) and not is_local(store):
        return posixpath.relpath(video.as_posix(), store.parent.as_posix())
    return video.name


def read_through(video: Path, copy: Path | None = None) -> Iterator[str]:
    """Read a file, copying it if asked. It yields "" as it goes, to show that it is alive, and last the SHA-256."""
    digest = hashlib.sha256()
    with video.open("rb") as file, copy.open("wb") if copy else nullcontext() as target:
        while block := file.read(READ_BYTES):
            digest.update(block)
            if target:
                target.write(block)
            yield ""
    yield digest.hexdigest()


def sha256_of(file: Path) -> str:
    *_, digest = read_through(file)
    return digest


def is_same_video(video: Path, source: Source, at_its_place: bool = True) -> bool:
    """At its recorded place, a file's size and time vouch for it. A copy or a touched file is hashed."""
    size_bytes, modified_s = size_and_time(video)
    if size_bytes != source.size_bytes:
        return False
    return (at_its_place and modified_s == source.modified_s) or retried(lambda: sha256_of(video)) == source.sha256


def find_video(store: Path, source: Source | None, moved_to: Path | None = None) -> Path:
    """The checked video of a store. `moved_to` is the file, or a folder to look in, if it has moved."""
    if source is None:
        raise VideoError(f"{store}: it was not made from a file")
    parts = [part for part in source.path.split("/") if part != ".."]
    places = [moved_to.joinpath(*parts[skipped:]) for skipped in range(len(parts) + 1)] if moved_to else []
    for video in [*places, store.parent / source.path]:
        if video.is_file() and is_same_video(video, source):
            return video
    raise VideoError(f"{store}: its video {source.path} has moved or changed; name it or its folder with --video")
