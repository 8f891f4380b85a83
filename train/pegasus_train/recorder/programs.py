"""The desktop programs and their scripts, read from `desktop_files/programs.toml`."""

import shlex
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

from pegasus_train.recorder.gestures import Gesture

FILES = Path(__file__).with_name("desktop_files")


@dataclass(frozen=True)
class Program:
    """A routine is a list of steps, separated by semicolons, that ends where any other can begin."""

    split: str
    command: list[str]
    routines: list[str]
    caret_width_px: int = 2
    setup: str = ""  # a routine played before the recording starts
    files: dict[str, str] = field(default_factory=dict)  # written below the program's empty home folder


@cache
def load_programs() -> dict[str, Program]:
    tables = tomllib.loads((FILES / "programs.toml").read_text("utf-8"))
    return {name: Program(**table) for name, table in tables.items()}


@cache
def load_words() -> list[str]:
    return Path(__file__).with_name("words.txt").read_text("utf-8").split()


def script(program: Program, rng: Random) -> Iterator[Gesture]:
    """The program's routines for ever, in a new order each time round."""
    while True:
        for routine in rng.sample(program.routines, len(program.routines)):
            yield from parse_routine(routine, rng)


def parse_routine(routine: str, rng: Random) -> list[Gesture]:
    return [_parse_step(step.strip(), rng) for step in routine.split(";") if step.strip()]


def _parse_step(step: str, rng: Random) -> Gesture:
    verb, *arguments = shlex.split(step)
    fields: dict[str, Any] = {"type": verb, "note": step}
    if verb == "key":
        fields["key"] = rng.choice(arguments)
    elif verb == "type":
        words = rng.sample(load_words(), rng.randint(2, 4))
        fields["text"] = rng.choice(arguments).format(
            word=words[0], words=" ".join(words), letter=words[0][0], number=rng.randint(2, 999)
        )
    else:
        names = ("x", "y", "dy") if verb == "scroll" else ("x", "y", "x_end", "y_end")
        fields |= {name: _number(text, rng) for name, text in zip(names, arguments, strict=False)}
    return Gesture(**fields)


def _number(text: str, rng: Random) -> int:
    """`40`, or `40..90` for any number in that range."""
    low, _, high = text.partition("..")
    return rng.randint(int(low), int(high or low))
