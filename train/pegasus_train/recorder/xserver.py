"""A virtual X display: its pixels, its pointer image, and inputs sent with xdotool."""

import ctypes
import ctypes.util
import os
import signal
import struct
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from pegasus_train.recorder.gestures import Input
from pegasus_train.recorder.screen import Pixels, Sprite, find_program

WHEEL_UP, WHEEL_DOWN = "4", "5"


@contextmanager
def running(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Run a program, and end it and its children on the way out."""
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    arguments = [find_program(command[0]), *command[1:]]
    with subprocess.Popen(arguments, start_new_session=True, **quiet | options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def open_display(width: int, height: int, folder: Path) -> Iterator[Display]:
    """Start Xvfb on a free display number, with its framebuffer in a file that can be mapped."""
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", f"{width}x{height}x24", "-fbdir", str(folder)]
    # -r turns off key repeat, which would fire whenever a loaded machine delays a key's release.
    with running([*command, "-nocursor", "-nolisten", "tcp", "-noreset", "-r"], stdout=subprocess.PIPE) as xvfb:
        number = xvfb.stdout.readline().decode().strip() if xvfb.stdout else ""
        if not number:
            raise RuntimeError("Xvfb did not start")
        with closing(Display(f":{number}", folder / "Xvfb_screen0", width, height)) as display:
            yield display


class _CursorImage(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_ushort) for name in ("x", "y", "width", "height", "hot_x", "hot_y")),
        ("serial", ctypes.c_ulong),
        ("pixels", ctypes.POINTER(ctypes.c_ulong)),
    )


class Display:
    def __init__(self, name: str, framebuffer: Path, width: int, height: int) -> None:
        self.name = name
        self._xdotool = find_program("xdotool")
        # The file is in XWD format: a header, a table of 12-byte colours, then the pixels.
        with framebuffer.open("rb") as file:
            header = struct.unpack(">25I", file.read(100))
        self._pixels = np.memmap(framebuffer, np.uint8, "r", header[0] + 12 * header[19], (height, width, 4))
        self._xlib, self._xfixes = (ctypes.CDLL(ctypes.util.find_library(lib)) for lib in ("X11", "Xfixes"))
        self._xlib.XOpenDisplay.restype = ctypes.c_void_p
        self._xfixes.XFixesGetCursorImage.restype = ctypes.POINTER(_CursorImage)
        self._connection = ctypes.c_void_p(self._xlib.XOpenDisplay(name.encode()))
        if not self._connection:
            raise RuntimeError(f"cannot open display {name}")

    def close(self) -> None:
        self._xlib.XCloseDisplay(self._connection)

    def grab(self) -> Pixels:
        return np.asarray(cv2.cvtColor(self._pixels, cv2.COLOR_BGRA2BGR), np.uint8)

    def pointer(self) -> Sprite:
        reply = self._xfixes.XFixesGetCursorImage(self._connection)
        image = reply.contents
        argb = np.ctypeslib.as_array(image.pixels, (image.height, image.width)).astype("<u4")
        sprite = Sprite(argb[..., None].view(np.uint8), image.hot_x, image.hot_y)
        self._xlib.XFree(reply)
        return sprite

    def send(self, inputs: Sequence[Input]) -> None:
        arguments = [word for event in inputs for word in _xdotool_words(event)]
        if arguments:
            subprocess.run([self._xdotool, *arguments], env={"DISPLAY": self.name}, check=True)


def _xdotool_words(event: Input) -> list[str]:
    match event.kind:
        case "move":
            return ["mousemove", *map(str, event.point)]
        case "press":
            return ["mousedown", str(event.button)]
        case "release":
            return ["mouseup", str(event.button)]
        case "wheel":
            button = WHEEL_DOWN if event.count > 0 else WHEEL_UP
            return ["mousedown", button, "mouseup", button]
        case "character":
            return ["key", "--delay", "0", f"U{ord(event.text):04X}"]
        case "key":
            return ["key", "--delay", "0", event.text]
