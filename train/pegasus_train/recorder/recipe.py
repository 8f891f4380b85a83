"""Everything that varies between recordings, drawn from a seed."""

from dataclasses import dataclass
from random import Random
from typing import Literal, get_args

from pegasus_train.recorder.programs import load_programs

Split = Literal["train", "test"]
Kind = Literal["web", "desktop"]
Pace = Literal["slow", "fast", "mixed"]

LAYOUTS = {
    "train": ("form", "table", "mail", "editor", "kanban", "dashboard", "terminal"),
    "test": ("files", "chat", "gallery"),
}
LOOKS_PER_LAYOUT = 8

# (width, height, device scale) and its weight. Large frames are rare because they cost the most.
WEB_SIZES = {
    (1280, 720, 1.0): 8,
    (1366, 768, 1.0): 3,
    (1024, 768, 1.0): 2,
    (854, 480, 1.0): 2,
    (1920, 1080, 1.0): 1,
    (1920, 1080, 1.5): 1,
    (720, 1280, 1.0): 1,
    (1600, 1000, 2.0): 1,
}
DESKTOP_SIZE = (1280, 720, 1.0)  # the coordinates in programs.toml are for this screen
FRAME_RATES = {"web": {30: 10, 10: 1, 15: 2, 24: 1, 60: 1}, "desktop": {30: 6, 15: 1, 24: 1}}


@dataclass(frozen=True)
class Recipe:
    """The settings of one recording. Use `dataclasses.replace` to fix some of them."""

    kind: Kind
    split: Split
    pace: Pace
    seconds: float
    seed: int
    application: str  # a desktop program, or LAYOUT-LOOK for a generated app
    width: int
    height: int
    scale: float
    fps: int
    crf: int
    keyframe_interval_s: float
    b_frames: int
    pointer_drawn: bool
    pointer_size_px: int
    pointer_dark: bool

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.application}-{self.pace}-{self.seed}"


def draw_recipe(kind: Kind, split: Split, pace: Pace, seconds: float, seed: int) -> Recipe:
    """Consecutive seeds go through the split's applications in turn."""
    for value, choices in ((kind, Kind), (split, Split), (pace, Pace)):
        if value not in get_args(choices):
            raise ValueError(f"expected one of {', '.join(get_args(choices))}, got {value!r}")
    if seconds <= 0:
        raise ValueError(f"seconds must be positive, got {seconds}")
    rng = Random(f"{kind} {split} {pace} {seed}")
    width, height, scale = _weighted(WEB_SIZES, rng) if kind == "web" else DESKTOP_SIZE
    return Recipe(
        kind=kind,
        split=split,
        pace=pace,
        seconds=seconds,
        seed=seed,
        application=_application(kind, split, seed),
        width=width,
        height=height,
        scale=scale,
        fps=_weighted(FRAME_RATES[kind], rng),
        crf=rng.randint(18, 32),
        keyframe_interval_s=rng.choice((1.0, 2.0, 2.0, 5.0, 10.0)),
        b_frames=rng.choice((0, 3)),
        pointer_drawn=rng.random() >= 0.15,
        pointer_size_px=round(rng.choice((16, 19, 19, 24, 32, 44)) * scale),
        pointer_dark=rng.random() < 0.4,
    )


def _application(kind: Kind, split: Split, seed: int) -> str:
    if kind == "desktop":
        names = [name for name, program in load_programs().items() if program.split == split]
        return names[seed % len(names)]
    lap, layout = divmod(seed, len(LAYOUTS[split]))
    return f"{LAYOUTS[split][layout]}-{lap % LOOKS_PER_LAYOUT}"


def _weighted[T](weights: dict[T, int], rng: Random) -> T:
    return rng.choices(list(weights), list(weights.values()))[0]
