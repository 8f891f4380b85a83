"""What a recording is made from: a screen that takes inputs and shows one frame at a time."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pegasus_train.recorder.gestures import Gesture, Input

type Pixels = NDArray[np.uint8]
type Box = tuple[int, int, int, int]  # x0, y0, x1, y1; the far edges are exclusive
type Colour = tuple[int, int, int]  # blue, green, red


@dataclass(frozen=True)
class Sprite:
    """A pointer image: (height, width, 4) premultiplied BGRA, and the pixel that points."""

    pixels: Pixels
    hot_x: int
    hot_y: int


@dataclass(frozen=True)
class Slot:
    """A flat patch of the screen on which a distractor is painted."""

    what: str
    box: Box
    background: Colour
    ink: Colour


@dataclass(frozen=True)
class View:
    """One lossless frame without pointer or distractors, and what is needed to paint them."""

    pixels: Pixels  # (height, width, 3) BGR; the same object as last time when nothing changed
    busy: bool  # the program is still responding to an input
    pointer: Sprite
    caret: Box | None = None
    slots: Sequence[Slot] = ()
    covers: Sequence[tuple[Box, float]] = ()  # menus and dialogs above the slots, with their opacity


class Screen(Protocol):
    """A program on a display, advanced one frame at a time."""

    programs: Sequence[str]
    caret_width_px: int  # of a caret that the program draws itself, else 0
    quiet_s: float  # how long the screen must be still before a response counts as over

    def next_gesture(self) -> Gesture:
        """Something that makes sense to do on the screen as it is now."""

    def step(self, inputs: Sequence[Input]) -> View:
        """Deliver the inputs and let one frame's time pass."""


def find_program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise FileNotFoundError(f"{name} is not on PATH; docs/recording-maker.md lists the packages to install")
    return path
