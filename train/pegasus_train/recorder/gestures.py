"""Gestures, and the timed mouse and keyboard inputs with which a person would perform them."""

import math
from dataclasses import dataclass
from random import Random
from typing import Literal

type Point = tuple[int, int]
GestureType = Literal["click", "double_click", "right_click", "drag", "scroll", "type", "key", "hover", "move"]

LEFT, RIGHT = 1, 3  # X11 button numbers
POINTER_RATE_HZ = 120


@dataclass(frozen=True)
class Gesture:
    """One row of an action log, before it has times. Keys have their X11 names, as in `ctrl+a`."""

    type: GestureType
    note: str = ""
    x: int | None = None
    y: int | None = None
    x_end: int | None = None
    y_end: int | None = None
    text: str | None = None
    key: str | None = None
    dy: int | None = None  # wheel notches; positive scrolls down

    @property
    def start(self) -> Point | None:
        return None if self.x is None or self.y is None else (self.x, self.y)

    @property
    def end(self) -> Point | None:
        return None if self.x_end is None or self.y_end is None else (self.x_end, self.y_end)


@dataclass(frozen=True)
class Input:
    """One hardware event, `at_s` after its gesture began."""

    at_s: float
    kind: Literal["move", "press", "release", "wheel", "character", "key"]
    point: Point = (0, 0)
    button: int = LEFT
    count: int = 1  # which click of a double click, or signed wheel notches
    text: str = ""


def glide(start: Point, end: Point, duration_s: float, rng: Random, delay_s: float = 0.0) -> list[Input]:
    """A slightly bowed path that speeds up and slows down as a hand does (minimum jerk)."""
    dx, dy = end[0] - start[0], end[1] - start[1]
    bow = rng.uniform(-0.04, 0.04)
    steps = max(2, round(duration_s * POINTER_RATE_HZ))
    inputs = []
    for step in range(1, steps + 1):
        phase = step / steps
        along = phase**3 * (10 - 15 * phase + 6 * phase**2)
        aside = bow * math.sin(math.pi * along)
        x, y = start[0] + dx * along - dy * aside, start[1] + dy * along + dx * aside
        inputs.append(Input(delay_s + phase * duration_s, "move", (max(0, round(x)), max(0, round(y)))))
    return inputs


def glide_duration_s(start: Point, end: Point, rng: Random) -> float:
    """Fitts's law for a target about 30 px wide."""
    return (0.12 + 0.09 * math.log2(1 + math.dist(start, end) / 30)) * rng.uniform(0.8, 1.3)


def perform(gesture: Gesture, rng: Random) -> list[Input]:
    """The inputs of a gesture, given that the pointer is already at its start."""
    match gesture.type:
        case "click":
            return _click(0.0, LEFT, 1, rng)
        case "right_click":
            return _click(0.0, RIGHT, 1, rng)
        case "double_click":
            return _click(0.0, LEFT, 1, rng) + _click(rng.uniform(0.12, 0.17), LEFT, 2, rng)
        case "drag" if gesture.start and gesture.end:
            path = glide(gesture.start, gesture.end, rng.uniform(0.4, 1.0), rng, delay_s=0.05)
            return [Input(0.0, "press"), *path, Input(path[-1].at_s + rng.uniform(0.04, 0.15), "release")]
        case "scroll" if gesture.dy:
            return _scroll(gesture.dy, rng)
        case "type" if gesture.text:
            return _type(gesture.text, rng)
        case "key" if gesture.key:
            return [Input(0.0, "key", text=gesture.key)]
        case "hover" | "move":
            return []
    raise ValueError(f"incomplete gesture: {gesture}")


def _click(at_s: float, button: int, count: int, rng: Random) -> list[Input]:
    return [
        Input(at_s, "press", button=button, count=count),
        Input(at_s + rng.uniform(0.05, 0.1), "release", button=button, count=count),
    ]


def _scroll(notches: int, rng: Random) -> list[Input]:
    inputs, at_s = [], 0.0
    for _ in range(abs(notches)):
        inputs.append(Input(at_s, "wheel", count=1 if notches > 0 else -1))
        at_s += rng.uniform(0.04, 0.18)
    return inputs


def _type(text: str, rng: Random) -> list[Input]:
    median_gap_s = rng.uniform(0.08, 0.19)
    inputs, at_s = [], 0.0
    for character in text:
        inputs.append(
            Input(at_s, "key", text="Return") if character == "\n" else Input(at_s, "character", text=character)
        )
        hesitates = character == " " and rng.random() < 0.2
        at_s += rng.uniform(0.25, 0.5) if hesitates else min(0.4, median_gap_s * rng.lognormvariate(0, 0.4))
    return inputs
