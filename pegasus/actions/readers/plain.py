"""Pegasus's own log: a row for each action, as JSON lines or as a table."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from pegasus.actions.gestures import Gestures
from pegasus.actions.keys import MODIFIERS, key_name, split_combination
from pegasus.actions.log import ACTION_TYPES, CLICKS, Action, ActionLog
from pegasus.actions.readers.text import BAD_VALUE, Number, Size, read_json, read_json_lines, read_text
from pegasus.errors import LogError

NUMBER_COLUMNS = ("t", "t_end", "x", "y", "x_end", "y_end", "dx", "dy", "confidence")
COLUMN_ALIASES = {"time": "t", "time_s": "t", "end_s": "t_end", "action": "type"}
SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 50
NEEDS = {"drag": ("x", "y", "x_end", "y_end"), "type": ("text",), "key": ("key",)} | dict.fromkeys(CLICKS, ("x", "y"))


class _Row(msgspec.Struct):
    t: Number
    type: str
    t_end: Number | None = None
    x: Number | None = None
    y: Number | None = None
    x_end: Number | None = None
    y_end: Number | None = None
    dx: Number = 0.0
    dy: Number = 0.0
    key: str | None = None
    modifiers: list[str] | str = ""
    text: str | None = None
    masked: bool = False
    visible: bool | None = None
    confidence: Number | None = None


class _Description(msgspec.Struct):
    screen_width: Size | None = None
    screen_height: Size | None = None
    width: Size | None = None
    height: Size | None = None
    task: str | None = None
    group: str | None = None


def read_plain(path: Path, description: Path | None) -> ActionLog:
    gestures, times_s = Gestures(), []
    rows = read_json_lines(path, dict[str, Any]) if path.suffix.lower() == ".jsonl" else _table_rows(path)
    for line, values in rows:
        try:
            given = {_column(name): value for name, value in values.items() if value is not None}
            row = msgspec.convert(given, _Row, strict=False)
            times_s += [row.t, row.t if row.t_end is None else row.t_end]
            if action := _action(row):
                gestures.add(replace(action, visible=row.visible, confidence=row.confidence))
        except (*BAD_VALUE, ValueError) as error:
            raise LogError(f"{path}, line {line}: {error}") from None
    if not times_s:
        raise LogError(f"{path}: the log has no rows")
    about = read_json(description, _Description) if description else _Description()
    width, height = about.screen_width or about.width, about.screen_height or about.height
    screen = (width, height) if width and height else None
    return ActionLog(
        "plain", gestures.finish(), (min(times_s), max(times_s)), screen=screen, task=about.task, group=about.group
    )


def _action(row: _Row) -> Action | None:
    kind, end_s = _word(row.type), row.t if row.t_end is None else row.t_end
    if end_s < row.t:
        raise ValueError("t_end is before t")
    if kind == "move":
        return None
    known = next((each for each in ACTION_TYPES if each.replace("_", "") == kind.replace("_", "")), None)
    if known is None:
        raise ValueError(f"type must be move or one of {', '.join(ACTION_TYPES)}")
    if known == "type" and row.masked:
        return Action(known, row.t, end_s, masked=True)
    if missing := [name for name in NEEDS.get(known, ()) if getattr(row, name) is None]:
        raise ValueError(f"a {known} needs {', '.join(missing)}")
    held, key = split_combination(row.key) if known == "key" and row.key else ((), None)
    named = map(key_name, re.findall(r"\w+", row.modifiers) if isinstance(row.modifiers, str) else row.modifiers)
    modifiers = tuple(filter({*held, *named}.__contains__, MODIFIERS))
    if known in ("key", "type"):
        return Action(known, row.t, end_s, key=key, modifiers=modifiers, text=row.text if known == "type" else None)
    wheel: dict[str, Any] = {"dx": row.dx, "dy": row.dy} if known == "scroll" else {}
    return Action(known, row.t, end_s, row.x, row.y, row.x_end, row.y_end, modifiers=modifiers, **wheel)


def _word(text: str) -> str:
    return re.sub(r"[\s-]+", "_", text.strip().lower())


def _column(name: str) -> str:
    return COLUMN_ALIASES.get(_word(name), _word(name))


def _table_rows(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    lines = list(io.StringIO(read_text(path), newline=""))
    skipped, separator, header = _find_header(path, lines)
    spaced = f"{separator} " in lines[skipped - 1]  # otherwise a space that opens a text was typed
    reader, rows = csv.reader(lines[skipped:], delimiter=separator, skipinitialspace=spaced, strict=True), []
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise csv.Error("it has more cells than the header")
            if any(cell.strip() for cell in cells) and list(map(_column, cells)) != header:
                rows.append((skipped + reader.line_num, dict(zip(header, cells, strict=False))))
    except csv.Error as error:
        raise LogError(f"{path}, line {skipped + reader.line_num}: {error}") from None
    # Times have fractions, so they show which mark is the decimal one.
    comma = any(re.search(r",\d+$", row.get(name, "").strip()) for _, row in rows for name in ("t", "t_end"))
    for line, row in rows:
        try:
            numbers = {name: _number(name, row[name], comma) for name in NUMBER_COLUMNS if row.get(name, "").strip()}
        except ValueError as error:
            raise LogError(f"{path}, line {line}: {error}") from None
        yield line, {name: cell for name, cell in row.items() if cell and name not in NUMBER_COLUMNS} | numbers


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """How many lines come up to and with the header, the separator, and the columns."""
    for number, line in enumerate(lines[:MAX_TITLE_LINES], 1):
        for separator in SEPARATORS:
            header = [_column(cell.strip().strip('"')) for cell in line.split(separator)]
            if {"t", "type"} <= set(header):
                if repeated := [name for name in _Row.__struct_fields__ if header.count(name) > 1]:
                    raise LogError(f"{path}, line {number}: there are two columns for {repeated[0]}")
                return number, separator, header
    raise LogError(f"{path}: no header row with the columns t and type")


def _number(column: str, cell: str, decimal_comma: bool) -> float | None:
    """A number, or a time such as 1:02.5."""
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    if text.lower() in ("null", "none", "na", "n/a", "nan", "-"):
        return None
    text = re.sub(r"(?<=\d)[\s'%s](?=\d{3}(\D|$))" % ("." if decimal_comma else ","), "", text)
    if decimal_comma and "." in text:
        raise ValueError(f"{column} has a decimal point, where the times have decimal commas")
    try:
        parts = [float(part) for part in (text.replace(",", ".") if decimal_comma else text).split(":")]
    except ValueError:
        raise ValueError(f"{column} is not a number") from None
    return sum(part * 60**place for place, part in enumerate(reversed(parts)))
