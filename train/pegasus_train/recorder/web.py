"""A generated web app in headless Chromium, on a clock that only moves when a frame is asked for."""

import base64
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from pegasus_train.recorder.gestures import LEFT, Gesture, Input
from pegasus_train.recorder.pointer import draw_sprite
from pegasus_train.recorder.programs import load_words
from pegasus_train.recorder.recipe import Recipe
from pegasus_train.recorder.screen import Pixels, Slot, View, find_program

if TYPE_CHECKING:
    from playwright.sync_api import Page

PAGE = Path(__file__).with_name("webapp") / "index.html"
# Without partial raster, a repaint gives the same pixels as the first paint did.
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-partial-raster", "--num-raster-threads=1"]
SCREENSHOT_TRIES = 25
POINTER_SHAPES = {"pointer": "hand", "grab": "hand", "text": "beam"}
BROWSER_KEYS = {"Return": "Enter", "BackSpace": "Backspace"} | {
    side: f"Arrow{side}" for side in ("Up", "Down", "Left", "Right")
}


@contextmanager
def open_web_app(recipe: Recipe) -> Iterator[WebScreen]:
    with open_page(recipe) as page:
        yield WebScreen(page, recipe)


@contextmanager
def open_page(recipe: Recipe) -> Iterator[Page]:
    """A page of the recipe's size, which can show one `WebScreen` after another."""
    try:
        from playwright.sync_api import sync_playwright
    except ImportError as error:
        raise ImportError("web recordings need Playwright: pip install 'pegasus-tokens[record]'") from error
    chromium = find_program("chromium")
    with sync_playwright() as playwright:
        flags = [*CHROMIUM_FLAGS, f"--force-device-scale-factor={recipe.scale}"]
        with playwright.chromium.launch(executable_path=chromium, args=flags) as browser:
            width, height = round(recipe.width / recipe.scale), round(recipe.height / recipe.scale)
            yield browser.new_page(viewport={"width": width, "height": height}, device_scale_factor=recipe.scale)


class WebScreen:
    """The page is left alone, and its last screenshot reused, unless it has an input or is animating."""

    programs: Sequence[str] = ("chromium",)
    caret_width_px = 0
    quiet_s = 0.0

    def __init__(self, page: Page, recipe: Recipe, task: dict[str, str] | None = None) -> None:
        self._page, self._recipe = page, recipe
        self._position = (0.0, 0.0)
        self._dragging = False
        page.goto(PAGE.as_uri())
        self._devtools = page.context.new_cdp_session(page)
        self._devtools.send("Animation.setPlaybackRate", {"playbackRate": 0})
        options = {"application": recipe.application, "seed": recipe.seed, "words": load_words()}
        page.evaluate("options => start(options)", options)
        if task:
            page.evaluate("task => startTask(task)", task)
        self._view = self._tick(0, None)

    def first_gesture(self, task_name: str) -> Gesture:
        return Gesture(**self._page.evaluate("name => firstGesture(name)", task_name))

    def is_done(self) -> bool:
        """Whether the task's check passes."""
        return bool(self._page.evaluate("isDone()"))

    def close(self) -> None:
        self._devtools.detach()

    def next_gesture(self) -> Gesture:
        return Gesture(**self._page.evaluate("nextGesture()"))

    def step(self, inputs: Sequence[Input]) -> View:
        if not inputs and not self._view.busy:
            return self._view
        seen = [self._send(event) for event in inputs]
        notches = sum(event.count for event in inputs if event.kind == "wheel")
        self._view = self._tick(notches, None if any(seen) else self._view.pixels)
        return self._view

    def _send(self, event: Input) -> bool:
        """Deliver an input, and say whether the browser itself saw it. The page handles hover and wheel."""
        mouse, keyboard = self._page.mouse, self._page.keyboard
        if event.kind == "move":
            self._position = (event.point[0] / self._recipe.scale, event.point[1] / self._recipe.scale)
            if self._dragging:
                mouse.move(*self._position)
            return self._dragging
        if event.kind == "press":
            mouse.move(*self._position)
        if event.kind in ("press", "release"):
            self._dragging = event.kind == "press"
            send = mouse.down if self._dragging else mouse.up
            send(button="left" if event.button == LEFT else "right", click_count=event.count)
        elif event.kind == "character":
            keyboard.type(event.text)
        elif event.kind == "key":
            keyboard.press(BROWSER_KEYS.get(event.text, event.text))
        return event.kind != "wheel"

    def _tick(self, notches: int, last_pixels: Pixels | None) -> View:
        recipe = self._recipe
        x, y = self._position
        expression = f"tick({1000 / recipe.fps}, {x}, {y}, {notches})"
        reply = self._devtools.send("Runtime.evaluate", {"expression": expression, "returnByValue": True})
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{recipe.application} failed: {reply['result']['description']}")
        state = reply["result"]["value"]
        pixels = self._screenshot() if state["dirty"] or last_pixels is None else last_pixels
        shape = POINTER_SHAPES.get(state["cursor"], "arrow")
        sprite = draw_sprite(shape, recipe.pointer_size_px, recipe.pointer_dark)
        return View(pixels, state["busy"], sprite, state["caret"], _slots(state["slots"]), state["covers"])

    def _screenshot(self) -> Pixels:
        from playwright.sync_api import Error

        for tries_left in reversed(range(SCREENSHOT_TRIES)):
            try:
                reply = self._devtools.send("Page.captureScreenshot", {"format": "png", "optimizeForSpeed": True})
                break
            except Error:
                # On a busy machine, a page that has just loaded may have no surface yet.
                if not tries_left:
                    raise
                self._page.wait_for_timeout(200)
        png = np.frombuffer(base64.b64decode(reply["data"]), np.uint8)
        return np.asarray(cv2.imdecode(png, cv2.IMREAD_COLOR), np.uint8)


def _slots(slots: list[dict[str, Any]]) -> list[Slot]:
    return [Slot(slot["what"], tuple(slot["box"]), tuple(slot["background"]), tuple(slot["ink"])) for slot in slots]
