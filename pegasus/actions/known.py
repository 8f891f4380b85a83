"""The actions that are known for a store, logged or predicted, as people are shown them."""

from msgspec.structs import replace

from pegasus.actions.labels import read_header, read_trajectory
from pegasus.actions.log import Action
from pegasus.actions.placing import Entry, attach
from pegasus.actions.predictions import read_predictions
from pegasus.recording import Recording


def known_actions(recording: Recording) -> list[Entry]:
    """An entry for each event, and for each action that has none, in pixels. A log comes before predictions."""
    header = read_header(recording.path)
    if header and header.status == "labelled" and header.recorder != "predicted":
        return logged_entries(recording)
    saved = read_predictions(recording.path, recording.record)
    return attach(saved[1] if saved else [], recording.events, (0.0, recording.duration_s) if saved else None)


def logged_entries(recording: Recording) -> list[Entry]:
    sides_px = dict(zip(("x", "y", "x_end", "y_end"), recording.size * 2, strict=True))

    def in_pixels(action: Action) -> Action:
        shares = {name: share for name in sides_px if (share := getattr(action, name)) is not None}
        return replace(action, **{name: round(share * sides_px[name]) for name, share in shares.items()})

    entries = read_trajectory(recording.path, recording.record)
    return [replace(entry, actions=list(map(in_pixels, entry.actions))) for entry in entries]


def in_words(action: Action) -> str:
    words = ["+".join([*action.modifiers, action.key or action.type.replace("_", " ")])]
    words += ["(text withheld)"] if action.masked else [f'"{action.text}"'] if action.text else []
    words += [f"{'down' if action.dy > 0 else 'up'} {abs(action.dy):g}"] if action.dy else []
    words += [f"at {action.x:.0f}, {action.y:.0f}"] if action.x is not None else []
    words += [f"to {action.x_end:.0f}, {action.y_end:.0f}"] if action.x_end is not None else []
    return ("press " if action.key else "") + " ".join(words)
