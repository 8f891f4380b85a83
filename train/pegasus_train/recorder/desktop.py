"""A real program, maximised on a virtual display and filmed in real time."""

import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from random import Random
from string import Template
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from pegasus_train.recorder.gestures import Gesture, Input
from pegasus_train.recorder.labels import measure_change
from pegasus_train.recorder.programs import FILES, Program, load_programs, load_words, parse_routine, script
from pegasus_train.recorder.recipe import Recipe
from pegasus_train.recorder.screen import Slot, View
from pegasus_train.recorder.take import Take
from pegasus_train.recorder.xserver import Display, open_display, running

START_TIMEOUT_S = 60.0
NOBODY = 65534
BLACK, GREY = (0, 0, 0), (220, 220, 220)
# In the strip that openbox.xml keeps free of windows.
CLOCK = Slot("clock", (1196, 1, 1272, 23), BLACK, GREY)
SPINNER = Slot("spinner", (1164, 2, 1184, 22), BLACK, GREY)


@contextmanager
def open_desktop(recipe: Recipe) -> Iterator[DesktopScreen]:
    program, rng = load_programs()[recipe.application], Random(f"desktop {recipe.name}")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
        home = _furnish(scratch / "home", program, rng)
        display = stack.enter_context(open_display(recipe.width, recipe.height, scratch))
        options = {"cwd": home, "env": _environment(display, home, recipe, rng)} | _leave_root(scratch)
        # A window that opened before the window manager was ready would not be maximised.
        command = ["openbox", "--startup", "echo ready"]
        openbox = stack.enter_context(running(command, stdout=subprocess.PIPE, **options))
        if not openbox.stdout or b"ready\n" not in openbox.stdout:
            raise RuntimeError("openbox did not start")
        process = stack.enter_context(running(program.command, **options))
        screen = DesktopScreen(display, process, program, recipe, rng)
        screen.wait_for_window()
        rehearsal = Take(screen, replace(recipe, pointer_drawn=False), lambda frame: None)
        for gesture in parse_routine(program.setup, rng):
            rehearsal.act(gesture, rehearsal.time_s + 0.3)
        yield screen


class DesktopScreen:
    """When the machine falls behind, frames are taken late instead of being dropped."""

    quiet_s = 0.2

    def __init__(
        self,
        display: Display,
        process: subprocess.Popen[bytes],
        program: Program,
        recipe: Recipe,
        rng: Random,
    ) -> None:
        self.programs: Sequence[str] = (recipe.application, "openbox")
        self.caret_width_px = program.caret_width_px
        self._display, self._process = display, process
        self._slots = [slot for slot, share in ((CLOCK, 0.6), (SPINNER, 0.25)) if rng.random() < share]
        self._script = script(program, rng)
        self._frame_s = 1 / recipe.fps
        self._grabbed_s = time.monotonic()
        self._pixels = display.grab()

    def next_gesture(self) -> Gesture:
        return next(self._script)

    def step(self, inputs: Sequence[Input]) -> View:
        if self._process.poll() is not None:
            raise RuntimeError(f"{self.programs[0]} exited with status {self._process.returncode}")
        self._display.send(inputs)
        now_s = time.monotonic()
        self._grabbed_s = max(self._grabbed_s + self._frame_s, now_s)
        time.sleep(self._grabbed_s - now_s)
        busy = self._is_working()
        pixels = self._display.grab()
        if not np.array_equal(pixels, self._pixels):
            self._pixels = pixels
        return View(self._pixels, busy, self._display.pointer(), slots=self._slots)

    def wait_for_window(self) -> None:
        """Return once something has been drawn and has stayed still for a second."""
        deadline_s = time.monotonic() + START_TIMEOUT_S
        still_since_s = time.monotonic()
        while time.monotonic() < still_since_s + 1.0:
            if time.monotonic() > deadline_s:
                raise RuntimeError(f"{self.programs[0]} showed no still window in {START_TIMEOUT_S:.0f} s")
            before, view = self._pixels, self.step([])
            if view.busy or not before.any() or measure_change(before, view.pixels, self.caret_width_px)[0]:
                still_since_s = time.monotonic()

    def _is_working(self) -> bool:
        """Whether the program wants the CPU or the disk, as it does before a slow dialog appears."""
        status = Path(f"/proc/{self._process.pid}/stat").read_text()
        return status.rpartition(")")[2].split()[0] in "RD"


def _furnish(home: Path, program: Program, rng: Random) -> Path:
    """A home folder with the program's own files, and folders of documents to browse."""
    words = load_words()

    def lines(count: int) -> str:
        return "\n".join(" ".join(rng.sample(words, rng.randint(5, 11))).capitalize() for _ in range(count))

    files = {name: Template(text).safe_substitute(prose=lines(200)) for name, text in program.files.items()}
    files[".config/openbox/rc.xml"] = (FILES / "openbox.xml").read_text("utf-8")
    for folder in rng.sample(words, 8):
        for word in rng.sample(words, rng.randint(20, 90)):
            name = f"Documents/{folder}/{word}.{rng.choice(('txt', 'csv', 'md', 'html', 'py'))}"
            files[name] = lines(rng.randint(1, 30))
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text, "utf-8")
    return home


def _leave_root(scratch: Path) -> dict[str, Any]:
    """Programs warn root with banners that move their controls, so root runs them as `nobody`."""
    if os.geteuid() != 0:
        return {}
    for path in (scratch, *scratch.rglob("*")):
        os.chown(path, NOBODY, NOBODY)
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []}


def _environment(display: Display, home: Path, recipe: Recipe, rng: Random) -> dict[str, str]:
    """Nothing of the user's own desktop, settings or message bus reaches the program."""
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "DISPLAY": display.name,
        "LANG": "C.UTF-8",
        "DBUS_SESSION_BUS_ADDRESS": "disabled:",
        "NO_AT_BRIDGE": "1",
        "GTK_THEME": rng.choice(("Adwaita", "Adwaita:dark")),
        "GTK_OVERLAY_SCROLLING": "0",  # overlay scroll bars fade out seconds after any action
        "XCURSOR_THEME": "DMZ-Black" if recipe.pointer_dark else "DMZ-White",
        "XCURSOR_SIZE": str(recipe.pointer_size_px),
    }
