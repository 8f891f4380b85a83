"""Reduce raw mouse and keyboard input to actions."""

import math
import re
from collections.abc import Iterator

from msgspec.structs import replace

from pegasus.actions.keys import ALT_GRAPH, MODIFIERS, UNKNOWN, shifted
from pegasus.actions.log import Action, ActionType

DRAG_PX = 6  # a hand shakes by less while it clicks
DOUBLE_CLICK_GAP_S = 0.35  # from a release to the next press
SCROLL_PAUSE_S = 0.6
TYPING_PAUSE_S = 1.0
# Recorders lose releases. A modifier that is really held repeats, or is used, well within this time.
STUCK_MODIFIER_S = 10.0
CLICK_BY_BUTTON: dict[str, ActionType] = {"left": "click", "right": "right_click", "middle": "middle_click"}


class Gestures:
    """Fed one log's inputs in time order. With `unshifted`, keys are named by their caps and not by what they type."""

    def __init__(self, unshifted: bool = False) -> None:
        self._unshifted, self._caps_lock = unshifted, False
        self._actions: list[Action] = []
        self._held: dict[str, float] = {}  # modifiers, and when each was last pressed or used
        self._lone: str | None = None  # a modifier with nothing else done since it went down
        self._pressed: dict[str, Action] = {}
        self.point: tuple[float | None, float | None] = None, None

    def move(self, x: float | None, y: float | None) -> None:
        self.point = x, y

    def is_down(self, button: str) -> bool:
        return button in self._pressed

    def button(self, time_s: float, button: str, pressed: bool, x: float | None = None, y: float | None = None) -> None:
        x, y = self.point = self.point if x is None else (x, y)
        if button not in CLICK_BY_BUTTON:
            if pressed:  # the thumb buttons go back and forward
                self.add(Action("key", time_s, time_s, key="right" if button == "x2" else "left", modifiers=("alt",)))
            return
        down = self._pressed.pop(button, None)
        if pressed:
            self._click(down)  # its release was lost
            modifiers = self.modifiers(time_s)
            self._pressed[button] = Action(CLICK_BY_BUTTON[button], time_s, time_s, x, y, modifiers=modifiers)
        elif down and _distance(down, x, y) > DRAG_PX:
            self.add(replace(down, type="drag", end_s=time_s, x_end=x, y_end=y, button=button))
        elif down:
            self._click(replace(down, end_s=time_s))

    def scroll(self, time_s: float, dx: float, dy: float, x: float | None = None, y: float | None = None) -> None:
        """Positive is right and down."""
        x, y = self.point = self.point if x is None else (x, y)
        modifiers, last = self.modifiers(time_s), self._continued("scroll", time_s, SCROLL_PAUSE_S)
        if last and last.modifiers == modifiers and last.dx * dx + last.dy * dy >= 0:
            self._actions[-1] = replace(last, end_s=time_s, dx=last.dx + dx, dy=last.dy + dy)
        elif dx or dy:
            self.add(Action("scroll", time_s, time_s, x, y, dx=dx, dy=dy, modifiers=modifiers))

    def key(self, time_s: float, name: str, pressed: bool) -> None:
        """`name` comes from `key_name`."""
        if name in (*MODIFIERS, ALT_GRAPH):
            self._modifier(time_s, name, pressed)
        elif pressed and name == "capslock":
            self._caps_lock = not self._caps_lock
        elif pressed:
            self._press(time_s, name)

    def add(self, action: Action) -> None:
        """Take an action that the log has whole."""
        self.point = self.point if action.x is None else (action.x, action.y)
        self._actions.append(action)

    def interrupt(self) -> None:
        """At a pause, or the end: the releases of whatever is held may never be logged."""
        for down in self._pressed.values():
            self._click(down)
        self._pressed, self._held = {}, {}

    def finish(self) -> list[Action]:
        self.interrupt()
        actions = (part for action in self._actions for part in _plain_parts(action))
        return sorted(actions, key=lambda action: action.time_s)

    def _modifier(self, time_s: float, name: str, pressed: bool) -> None:
        if pressed:
            self._lone = name if set(self._held) <= {name} else None
            self._held[name] = time_s
        elif (down_s := self._held.pop(name, None)) is not None and self._lone == name and name in ("meta", "alt"):
            self.add(Action("key", down_s, time_s, key=name))  # alone, these open menus

    def modifiers(self, time_s: float) -> tuple[str, ...]:
        self._held = {name: time_s for name, used_s in self._held.items() if time_s - used_s < STUCK_MODIFIER_S}
        self._lone = None
        return tuple(name for name in MODIFIERS if name in self._held)

    def _press(self, time_s: float, name: str) -> None:
        modifiers, typing = self.modifiers(time_s), self._continued("type", time_s, TYPING_PAUSE_S)
        character = self._character(name, modifiers)
        if typing and typing.text and (character or (name == "backspace" and not modifiers)):
            text = typing.text + character if character else typing.text[:-1]
            self._actions[-1] = replace(typing, end_s=time_s, text=text)
        elif character:
            self.add(Action("type", time_s, time_s, text=character))
        else:
            self.add(Action("key", time_s, time_s, key=name.lower(), modifiers=modifiers))

    def _character(self, name: str, modifiers: tuple[str, ...]) -> str | None:
        """What the key types. Any doubt makes it text, which is withheld unless it is seen, where a key is not."""
        if ALT_GRAPH in self._held and len(name) == 1:
            return UNKNOWN if self._unshifted else name
        if len(name) > 1:
            return " " if name == "space" and set(modifiers) <= {"shift"} else None
        if set(modifiers) <= {"shift"}:
            typed = shifted(name) if self._unshifted and modifiers else name
            return typed.swapcase() if self._unshifted and self._caps_lock else typed
        composed = "alt" in modifiers and "meta" not in modifiers and not (name.isascii() and name.isalnum())
        return name if composed else None

    def _click(self, click: Action | None) -> None:
        if click is None:
            return
        last = self._continued("click", click.time_s, DOUBLE_CLICK_GAP_S) or self._continued(
            "double_click", click.time_s, DOUBLE_CLICK_GAP_S
        )
        if last and click.type == "click" and last.count < 3 and _distance(last, click.x, click.y) <= DRAG_PX:
            count = 1 if last.type == "click" else 3
            self._actions[-1] = replace(last, type="double_click", end_s=click.end_s, count=count)
        else:
            self.add(click)

    def _continued(self, kind: str, time_s: float, pause_s: float) -> Action | None:
        last = self._actions[-1] if self._actions else None
        return last if last and last.type == kind and time_s - last.end_s <= pause_s else None


def _distance(action: Action, x: float | None, y: float | None) -> float:
    if action.x is None or action.y is None or x is None or y is None:
        return 0.0
    return math.dist((action.x, action.y), (x, y))


def _plain_parts(action: Action) -> Iterator[Action]:
    """Make a key that types a character into text, and Enter and Tab within text into keys.

    Then all that could be a secret is text, and a name and the password after it are judged apart.
    """
    if action.type == "key" and action.key and len(action.key) == 1 and set(action.modifiers) <= {"shift"}:
        text = shifted(action.key) if action.modifiers else action.key
        yield replace(action, type="type", key=None, modifiers=(), text=text)
    elif action.type == "key":
        yield replace(action, key=(action.key or UNKNOWN).lower())
    elif action.type == "type" and not action.masked:
        text = re.sub(r"\r\n?", "\n", action.text or "")
        pace_s = (action.end_s - action.time_s) / max(len(text) - 1, 1)
        for part in re.finditer(r"[\n\t]|[^\n\t]+", text):
            key = {"\n": "enter", "\t": "tab"}.get(part[0])
            start_s, end_s = (action.time_s + index * pace_s for index in (part.start(), part.end() - 1))
            end_s = action.end_s if part.end() == len(text) else end_s
            timed = replace(action, time_s=start_s, end_s=end_s, modifiers=())
            yield replace(timed, type="key", key=key, text=None) if key else replace(timed, text=part[0])
    else:
        yield action
