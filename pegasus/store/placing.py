"""Put a finished store in its place: whole or not at all, and never over anything that Pegasus did not write."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from pegasus.errors import NotAStoreError, StoreError
from pegasus.locations import is_local, list_folder, retried
from pegasus.store.format import ARRAY_NAMES, RECORD_NAME, Record, read_record

WORK_SUFFIX = ".pegasus-work"
ARRAY_FILE = re.compile(r"zarr\.json|c(\.\d+)+")
LEFT_BY_FILE_MANAGERS = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini")


def work_folder(store: Path) -> Path:
    """Where a store is built. Its name is fixed, so that the next run finds what a killed one left."""
    if is_local(store):
        return store.with_name(f".{store.name}{WORK_SUFFIX}")
    return Path(tempfile.gettempdir(), hashlib.sha256(str(store).encode()).hexdigest()[:24] + WORK_SUFFIX)


def interrupted_stores(folder: Path) -> list[str]:
    """Stores under a local folder whose replacement stopped half way. Claiming one puts it back."""
    works = [old.parent for old in folder.glob(f"**/.*{WORK_SUFFIX}/old")]
    return [work.with_name(work.name[1:].removesuffix(WORK_SUFFIX)).relative_to(folder).as_posix() for work in works]


@contextmanager
def claim(store: Path, give_up: Callable[[], bool] = lambda: False) -> Iterator[Path]:
    """Wait until no other process is working on this store, and give an empty folder to work in."""
    work = work_folder(store)
    lock = FileLock(work / "lock")
    while not lock.is_locked:
        if give_up():
            raise StoreError(f"{store}: the run was stopped")
        work.mkdir(parents=True, exist_ok=True)
        # The last holder removes the folder, and the lock file with it.
        with suppress(FileNotFoundError, Timeout):
            lock.acquire(timeout=0.5)
    try:
        _clear(work, store)
        (work / "scratch").mkdir()
        yield work / "scratch"
    finally:
        _clear(work, store)
        with suppress(OSError):
            (work / "lock").unlink()
        lock.release()
        with suppress(OSError):
            work.rmdir()


def _clear(work: Path, store: Path) -> None:
    old, scratch = work / "old", work / "scratch"
    if old.exists() and not store.exists():
        old.rename(store)  # a replacement stopped half way
    for leftover in (old, scratch):
        if leftover.exists():
            shutil.rmtree(leftover)


def existing_record(store: Path) -> Record | None:
    """The record of the store that is there, or None if the place is free. Anything else there is an error."""
    try:
        return read_record(store)
    except NotAStoreError:
        # It may also be an upload that stopped, since an object store has no rename.
        check_replaceable(store)
        return None


def check_replaceable(store: Path) -> None:
    """Refuse to delete a folder unless it is a store, however damaged, with nothing else put into it."""
    if is_local(store) and (store.is_symlink() or store.is_file()):
        raise StoreError(f"{store}: a file or link is in the way, and Pegasus did not write it")
    if not store.exists():
        return
    if foreign := _foreign_files(store):
        raise StoreError(f"{store}: it holds {foreign[0]}, which Pegasus did not write; move that away first")
    record = store / RECORD_NAME
    if record.exists() and b'"pegasus_format"' not in record.read_bytes():
        raise StoreError(f"{store}: nothing shows that Pegasus wrote this; move it away first")


def _foreign_files(store: Path) -> list[str]:
    foreign = []
    for name, is_folder in list_folder(store):
        if is_folder and name in ARRAY_NAMES:
            foreign += [f"{name}/{inner}" for inner, _ in list_folder(store / name) if not ARRAY_FILE.fullmatch(inner)]
        elif name != RECORD_NAME:
            foreign.append(name)
    return [name for name in foreign if not LEFT_BY_FILE_MANAGERS.fullmatch(name.rpartition("/")[2])]


def publish(draft: Path, store: Path) -> None:
    """Move a committed store from the claimed folder to its place."""
    check_replaceable(store)
    files = [file for file in draft.rglob("*") if file.is_file()]
    if not is_local(store):
        return _upload(draft, files, store)
    for file in files:
        with file.open("r+b") as opened:  # or a power cut could leave the new name on empty files
            os.fsync(opened.fileno())
    if store.exists():
        store.rename(work_folder(store) / "old")
    draft.rename(store)


def _upload(draft: Path, files: list[Path], store: Path) -> None:
    if retried(store.exists):
        retried(lambda: (store / RECORD_NAME).unlink(missing_ok=True))
        for array, _ in list_folder(store):
            for name, _ in list_folder(store / array):
                retried((store / array / name).unlink)
    for file in sorted(files, key=lambda file: file.parent == draft):
        target = store / file.relative_to(draft).as_posix()
        retried(lambda: target.fs.put_file(str(file), target.path))  # type: ignore[attr-defined]  # noqa: B023
