"""Local paths and fsspec URLs behind one interface."""

import os
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import cast

from pegasus.errors import PegasusError, UsageError

type Where = str | os.PathLike[str]
RETRY_WAITS_S = (0.5, 2.0, 8.0)
LASTING_ERRORS = (PegasusError, FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError)


def locate(where: Where) -> Path:
    """A URL comes back as a `UPath`, which has the methods of `Path`."""
    text = str(where)
    if isinstance(where, Path) or "://" not in text:
        return Path(where)
    if text.startswith("file://"):
        return Path(text.removeprefix("file://"))
    try:
        from upath import UPath

        location = UPath(text, use_listings_cache=False)
        _ = location.fs  # the protocol's own package is looked for here
    except ImportError as error:
        raise UsageError(f"{text}: {error}. For URLs, run: pip install 'pegasus-tokens[remote]'") from error
    except ValueError as error:
        raise UsageError(f"{text}: {error}") from error
    return cast(Path, location)


def is_local(location: Path) -> bool:
    return isinstance(location, Path)


def may_pass(error: BaseException) -> bool:
    """Network clients share no base class for their errors, so this goes by what an error is not."""
    return not isinstance(error, LASTING_ERRORS)


def retried[T](action: Callable[[], T], worth_retrying: Callable[[Exception], bool] = may_pass) -> T:
    for wait_s in RETRY_WAITS_S:
        try:
            return action()
        except Exception as error:
            if not worth_retrying(error):
                raise
            time.sleep(wait_s)
    return action()


def size_and_time(file: Path) -> tuple[int, float]:
    """A file's size in bytes and when it was last changed."""
    status = file.stat() if is_local(file) else retried(file.stat)
    return status.st_size, float(status.st_mtime)


def local_file(file: Path, scratch: Path) -> Path:
    """The file itself, or a copy in `scratch` if it is remote."""
    if is_local(file):
        return file
    copy = scratch / f"copy{file.suffix}"
    retried(lambda: file.fs.get_file(file.path, str(copy)))  # type: ignore[attr-defined]
    return copy


def write_whole(file: Path, data: bytes, scratch: Path) -> None:
    """No reader ever sees a part. `scratch` is a folder on the same disk."""
    if is_local(file):
        (scratch / "whole").write_bytes(data)
        (scratch / "whole").replace(file)
    else:
        retried(lambda: file.write_bytes(data))


def list_folder(folder: Path) -> list[tuple[str, bool]]:
    """Each entry's name and whether it is a folder, from one listing."""
    if is_local(folder):
        with os.scandir(folder) as entries:
            return [(entry.name, os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()) for entry in entries]  # noqa: PTH112
    own = folder.path.rstrip("/")  # type: ignore[attr-defined]
    listing = retried(lambda: folder.fs.ls(own, detail=True))  # type: ignore[attr-defined]
    named = [(entry["name"].rstrip("/"), entry["type"] == "directory") for entry in listing]
    return [(name.rpartition("/")[2], is_folder) for name, is_folder in named if name != own]


def walk(
    root: Path, enter: Callable[[str], bool], unreadable: Callable[[Path, OSError], None]
) -> list[tuple[str, bool]]:
    """The entries under `root` that are not hidden, as sorted relative paths, with whether each is a folder.

    A folder is entered if `enter` accepts its name, and only once however many links lead to it.
    """
    found: list[tuple[str, bool]] = []
    pending, seen = deque([""]), set(root.resolve().parents if is_local(root) else ())
    while pending:
        prefix = pending.popleft()
        folder = root / prefix.rstrip("/") if prefix else root
        identity = folder.resolve() if is_local(folder) else folder
        if identity in seen:
            continue
        seen.add(identity)
        try:
            entries = [entry for entry in sorted(list_folder(folder)) if not entry[0].startswith(".")]
        except OSError as error:
            unreadable(folder, error)
            continue
        found += [(prefix + name, is_folder) for name, is_folder in entries]
        pending += [f"{prefix}{name}/" for name, is_folder in entries if is_folder and enter(name)]
    return sorted(found)
