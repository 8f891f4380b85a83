"""Perform a dataset's trajectory on one of the recording maker's screens."""

from collections.abc import Iterable

from pegasus.actions.log import Action
from pegasus_train.recorder.gestures import Gesture
from pegasus_train.recorder.recipe import Recipe
from pegasus_train.recorder.screen import Pixels, Screen
from pegasus_train.recorder.take import Take

X11_KEYS = {"enter": "Return", "esc": "Escape", "backspace": "BackSpace", "pageup": "Prior", "pagedown": "Next"}
X11_KEYS |= {"meta": "super", "ctrl": "ctrl", "alt": "alt", "shift": "shift", "space": "space"}


def replay(actions: Iterable[Action], screen: Screen, recipe: Recipe) -> Pixels:
    """The final screen, without pointer or distractors."""
    take = Take(screen, recipe, lambda _: None)
    for action in actions:
        take.act(gesture_of(action, recipe), action.time_s)
    return take.rest()


def gesture_of(action: Action, recipe: Recipe) -> Gesture:
    if action.masked or action.type == "middle_click":
        raise ValueError(f"the action at {action.time_s} s is masked text or a middle click, and cannot be replayed")
    shares, sides = (action.x, action.y, action.x_end, action.y_end), (recipe.width, recipe.height) * 2
    x, y, x_end, y_end = (
        None if share is None else round(share * side) for share, side in zip(shares, sides, strict=True)
    )
    names = [
        X11_KEYS.get(name, name.capitalize() if len(name) > 1 else name)
        for name in (*action.modifiers, action.key or "")
    ]
    return Gesture(
        action.type,
        "",
        x,
        y,
        x_end,
        y_end,
        action.text,
        "+".join(names) if action.key else None,
        round(action.dy) or None,
    )
