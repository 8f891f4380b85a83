"""One set of key names. They are PyAutoGUI's, with `meta` for the Windows and Command keys."""

import re

MODIFIERS = ("ctrl", "alt", "shift", "meta")
ALT_GRAPH = "altgr"
UNKNOWN = "\N{REPLACEMENT CHARACTER}"  # a key that typed something, but nothing says what
NAMED_KEYS = (
    *("enter", "tab", "esc", "backspace", "delete", "insert", "home", "end", "pageup", "pagedown"),
    *("left", "up", "right", "down", "space", "capslock", "numlock", "scrolllock", "printscreen", "pause", "apps"),
    *("volumemute", "volumedown", "volumeup", "nexttrack", "prevtrack", "playpause"),
    *(f"f{number}" for number in range(1, 25)),
    *MODIFIERS,
)
KEYS = (*NAMED_KEYS, *"abcdefghijklmnopqrstuvwxyz0123456789`-=[]\\;',./~!@#$%^&*()_+{}|:\"<>?", UNKNOWN)

# From X11, pynput and browsers, in lower case without separators.
_ALIASES = {
    "enter": "return",
    "tab": "isolefttab",
    "esc": "escape",
    "delete": "del",
    "insert": "ins",
    "pageup": "prior pgup",
    "pagedown": "next pgdn",
    "printscreen": "print prtsc",
    "apps": "menu contextmenu",
    "ctrl": "control",
    "alt": "option opt",
    "meta": "cmd command super win windows",
    ALT_GRAPH: "altgraph isolevel3shift",
    "space": "spacebar",
    **{side: f"arrow{side} {side}arrow" for side in ("left", "up", "right", "down")},
    **{name: f"media{name}" for name in ("volumemute", "volumedown", "volumeup", "playpause")},
    "nexttrack": "medianext",
    "prevtrack": "mediaprevious",
    **{"+": "plus add", "-": "minus subtract", "=": "equal", ",": "comma", ".": "period decimal", "/": "slash divide"},
    **{"\\": "backslash", ";": "semicolon", "'": "apostrophe", "`": "grave", "*": "asterisk multiply"},
    **{"[": "bracketleft", "]": "bracketright"},
}
_NAMES = {alias: name for name, aliases in _ALIASES.items() for alias in aliases.split()}
_NAMES |= {name: name for name in (*NAMED_KEYS, ALT_GRAPH)}

_SHIFTED = dict(zip("`1234567890-=[]\\;',./", '~!@#$%^&*()_+{}|:"<>?', strict=True))
_VIRTUAL_KEYS = {
    **{8: "backspace", 9: "tab", 13: "enter", 16: "shift", 17: "ctrl", 18: "alt", 19: "pause", 20: "capslock"},
    **{27: "esc", 44: "printscreen", 45: "insert", 46: "delete", 91: "meta", 92: "meta", 93: "apps", 144: "numlock"},
    **dict(enumerate(("space", "pageup", "pagedown", "end", "home", "left", "up", "right", "down"), 32)),
    **{code: chr(code).lower() for code in (*range(48, 58), *range(65, 91))},
    **dict(enumerate("0123456789*+,-./", 96)),
    **{111 + number: f"f{number}" for number in range(1, 25)},
    **dict(enumerate(("shift", "shift", "ctrl", "ctrl", "alt", ALT_GRAPH), 160)),
    **{173: "volumemute", 174: "volumedown", 175: "volumeup", 176: "nexttrack", 177: "prevtrack", 179: "playpause"},
    **dict(enumerate(";=,-./`", 186)),
    **dict(enumerate("[\\]'", 219)),
}


def key_name(name: str | None) -> str:
    """A named key, or the one character that the key types. A name that is not known is never passed on."""
    if name and len(name) == 1:
        control = {"\r": "enter", "\n": "enter", "\t": "tab", " ": "space", "\b": "backspace", "\x1b": "esc"}
        return control.get(name) or (chr(ord(name) + 96) if ord(name) <= 26 else name)
    bare = re.sub(r"^(key\.|kp_|numpad|digit|key(?=.$))|_[lr]$|[ _-]", "", (name or "").strip().lower())
    sideless = re.sub(r"(?<=...)(left|right)$", "", bare)
    return bare if len(bare) == 1 else _NAMES.get(bare) or _NAMES.get(sideless, UNKNOWN)


def virtual_key_name(code: int) -> str:
    """A Windows virtual-key code, as on a US keyboard."""
    return _VIRTUAL_KEYS.get(code, UNKNOWN)


def shifted(character: str) -> str:
    return _SHIFTED.get(character, character.upper())


def split_combination(text: str) -> tuple[tuple[str, ...], str]:
    """`Ctrl+Shift+S` to its modifiers and its key."""
    *held, key = [key_name(part.strip() or part) for part in re.split(r"\+(?=.)", text.replace("++", "+plus"))]
    return tuple(modifier for modifier in MODIFIERS if modifier in held), key
