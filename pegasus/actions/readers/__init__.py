"""Find the log beside a video, and read it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pegasus.actions.log import ActionLog
from pegasus.actions.readers.ducktrack import read_ducktrack
from pegasus.actions.readers.openadapt import read_openadapt
from pegasus.actions.readers.owa import read_owa
from pegasus.actions.readers.plain import read_plain
from pegasus.actions.readers.videocua import read_videocua
from pegasus.errors import LogError
from pegasus.locations import list_folder, local_file

PLAIN_SUFFIXES = (".jsonl", ".csv", ".tsv")


@dataclass(frozen=True)
class LogFiles:
    """A log, and those of its companions that exist."""

    log: Path
    description: Path | None = None
    task: Path | None = None

    def read(self, frame_size: tuple[int, int], scratch: Path) -> ActionLog:
        name = self.log.name.lower()
        if name == "events.jsonl":
            return read_ducktrack(self.log, self.description, self.task)
        if name == "recording.db":
            return read_openadapt(self.log, local_file(self.log, scratch), frame_size)
        if name == "action_log.json":
            return read_videocua(self.log)
        return read_owa(self.log, frame_size) if name.endswith(".mcap") else read_plain(self.log, self.description)


def files_in(folder: Path) -> dict[str, Path]:
    """By their names in lower case."""
    return {name.lower(): folder / name for name, is_folder in list_folder(folder) if not is_folder}


def find_log(video: Path, files_in: Callable[[Path], dict[str, Path]] = files_in) -> LogFiles | None:
    beside, stem = files_in(video.parent), video.stem.lower()
    for names in ([f"{stem}{infix}{suffix}" for suffix in PLAIN_SUFFIXES] for infix in (".actions", "")):
        found = [beside[name] for name in names if name in beside]
        if len(found) > 1:
            raise LogError(f"{video}: both {found[0].name} and {found[1].name} could be its log; keep one")
        if found and found[0].name.lower() != "events.jsonl":
            return LogFiles(found[0], beside.get(f"{stem}.meta.json"))
    if "events.jsonl" in beside:
        return LogFiles(beside["events.jsonl"], beside.get("metadata.json"), beside.get("task_name.json"))
    if video.parent.name.lower() == "video":
        beside = files_in(video.parent.parent) | beside
    log = next((beside[name] for name in (f"{stem}.mcap", "recording.db", "action_log.json") if name in beside), None)
    return LogFiles(log) if log else None
