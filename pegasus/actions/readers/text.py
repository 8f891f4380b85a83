"""Read the text and JSON files of a log. An error names the file and line, and never quotes what was typed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import msgspec
from bs4.dammit import UnicodeDammit

from pegasus.errors import LogError
from pegasus.locations import size_and_time

MAX_LOG_BYTES = 1 << 30
Number = Annotated[float, msgspec.Meta(gt=-1e13, lt=1e13)]
Size = Annotated[float, msgspec.Meta(ge=1, le=1e6)]
BAD_VALUE = (msgspec.DecodeError, msgspec.ValidationError, RecursionError)


def check_size(path: Path) -> None:
    if size_and_time(path)[0] > MAX_LOG_BYTES:
        raise LogError(f"{path}: a log may have up to {MAX_LOG_BYTES >> 30} GiB")


def read_text(path: Path) -> str:
    check_size(path)
    return UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_json[T](path: Path, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(read_text(path), type=shape, strict=False)
    except BAD_VALUE as error:
        raise LogError(f"{path}: {error}") from None


def read_json_lines[T](path: Path, shape: type[T]) -> Iterator[tuple[int, T]]:
    """Each row, with its line number."""
    decoder = msgspec.json.Decoder(shape, strict=False)
    for number, line in enumerate(read_text(path).replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        try:
            if line.strip():
                yield number, decoder.decode(line)
        except BAD_VALUE as error:
            raise LogError(f"{path}, line {number}: {error}") from None
