"""Export a store or a folder. Files appear whole, and none is replaced unless that is asked for."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, get_args

from pegasus.dataset import TokenDataset
from pegasus.errors import NotAStoreError, UsageError
from pegasus.exporting.events import write_csv, write_vtt
from pegasus.exporting.tokens import safetensors_bytes, samples, write_shards
from pegasus.locations import Where, is_local, locate
from pegasus.recording import Recording
from pegasus.store.format import SUFFIX
from pegasus.store.index import find_stores, is_store
from pegasus.store.layouts import Layout, check_layout

Format = Literal["csv", "vtt", "safetensors", "webdataset"]
FORMATS: tuple[Format, ...] = get_args(Format)
SHARD_BYTES = 256_000_000
SHARD_NAME = re.compile(r"shard-\d{6}\.tar")


def export(
    source: Where,
    out: Where,
    format: Format | None = None,
    *,
    layout: Layout = "full",
    shard_bytes: int = SHARD_BYTES,
    max_tokens: int | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """`out` is a file if it ends in the format's name, which then need not be given. Otherwise it is a folder."""
    place, target = locate(source), locate(out)
    suffix = target.suffix.lower()[1:]
    kind = format or suffix
    check_layout(layout)
    if kind not in FORMATS:
        raise UsageError(f"{target}: name a format ({', '.join(FORMATS)}), or end the output's name in one")
    if not is_local(target):
        raise UsageError(f"{target}: export to a disk, and copy the files from there")
    one_file = suffix == kind != "webdataset"
    if one_file and kind != "csv" and not is_store(place):
        raise UsageError(f"{target}: each recording needs a .{kind} file of its own, so give a folder and --format")
    root, names = find_stores(place)
    if not names:
        raise NotAStoreError(f"{place}: no stores")
    folder = target.parent if one_file else target
    files = ["events.csv"] if kind == "csv" else [f"{name.removesuffix(SUFFIX)}.{kind}" for name in names]
    files = [target.name] if one_file else files
    if kind == "webdataset":
        files = [file.name for file in folder.glob("*.tar") if SHARD_NAME.fullmatch(file.name)]
    if not overwrite and (taken := [file for file in files if (folder / file).exists()]):
        raise UsageError(f"{folder / taken[0]}: it exists; pass --overwrite to replace it")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".unfinished-") as scratch:
        if kind == "webdataset":
            drafts = write_shards(samples(_windows(place, layout, max_tokens)), Path(scratch), shard_bytes)
            for stale in files:
                (folder / stale).unlink()
            files = [draft.name for draft in drafts]
        else:
            drafts = [Path(scratch, str(index)) for index in range(len(files))]
            _write_files(kind, root, names, drafts, layout)
        for draft, file in zip(drafts, files, strict=True):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            draft.replace(folder / file)
    return [folder / file for file in files]


def _windows(place: Path, layout: Layout, max_tokens: int | None) -> TokenDataset:
    try:
        return TokenDataset(place, layout=layout, max_tokens=max_tokens, labels=False, half=True)
    except ValueError as error:
        raise UsageError(str(error)) from error


def _write_files(kind: str, root: Path, names: list[str], drafts: list[Path], layout: Layout) -> None:
    recordings = ((name.removesuffix(SUFFIX), Recording(root / name)) for name in names)
    if kind == "csv":
        # Excel takes a file without the byte-order mark for the system's own encoding.
        with drafts[0].open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
            return write_csv(recordings, file)
    for draft, (name, recording) in zip(drafts, recordings, strict=True):
        if kind == "safetensors":
            draft.write_bytes(safetensors_bytes(name, recording, layout))
        else:
            with draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
                write_vtt(recording, file)
