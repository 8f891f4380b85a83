"""Options and output that several commands share."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from pegasus.boundaries import Event

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
settings_option = click.option(
    "--settings",
    "settings_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A TOML file of settings, such as `pegasus eval events --tune` writes.",
)
domain_option = click.option(
    "--domain", type=click.Choice(["screen", "natural"]), help="What the video shows.  [default: screen]"
)
predictor_option = click.option(
    "--predictor",
    metavar="FILE",
    help="From `pegasus train predictor`, for the natural domain.  [default: the shipped one]",
)
model_option = click.option(
    "--model", "backbone", metavar="FOLDER_OR_NAME", help="An open_clip model.  [default: $PEGASUS_MODEL, or SigLIP]"
)
heads_option = click.option(
    "--heads", metavar="FILE", help="Heads from `pegasus train heads`.  [default: those shipped with Pegasus]"
)
device_option = click.option("--device", help="cpu, cuda, cuda:N or mps.  [default: the fastest]")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, one object a line.")
seed_option = click.option("--seed", type=click.IntRange(0, 2**31), default=0, show_default=True)
video_option = click.option(
    "--video", "--video-root", "video", type=click.Path(exists=True, path_type=Path),
    help="A store's video, or the folder of the stores' videos, if they have moved.",
)  # fmt: skip


def vlm_options(command: Callable[..., None]) -> Callable[..., None]:
    name = click.option(
        "--vlm", metavar="NAME", help="A transformers model or folder, or the endpoint's model.  [default: SmolVLM2]"
    )
    url = click.option(
        "--endpoint", metavar="URL", help="Send pictures to this OpenAI-compatible API, with $PEGASUS_API_KEY."
    )
    return name(url(command))


def cloning_options(command: Callable[..., None]) -> Callable[..., None]:
    for name, least, default, meaning in (
        ("--epochs", 1, 20, "Passes over the examples."),
        ("--opening-layouts", 0, 300, "On which each task's first step alone is demonstrated."),
        ("--layouts", 1, 40, "On which each task is demonstrated."),
    ):
        kind = click.IntRange(least, 50_000)
        command = click.option(name, type=kind, default=default, show_default=True, help=meaning)(command)
    return command


def weights_options(default: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    out = click.option(
        "-o", "--out", type=click.Path(dir_okay=False, path_type=Path), default=default, show_default=True
    )
    overwrite = click.option("--overwrite", is_flag=True, help="Replace weights that are already at the output.")
    return lambda command: out(overwrite(command))


def print_event(event: Event, as_json: bool) -> None:
    if as_json:
        times = {"start_s": round(event.start_s, 6), "end_s": round(event.end_s, 6)}
        click.echo(json.dumps(times | {"boxes": event.boxes, "pointer": event.pointer, "flags": event.flags}))
    else:
        boxes = (f"{box.width}x{box.height}+{box.x0}+{box.y0}" for box in event.boxes)
        click.echo(" ".join([f"{event.start_s:9.3f} {event.end_s:9.3f} ", *boxes, *event.flags]))


def print_facts(facts: dict[str, Any], as_json: bool, indent: str = "") -> None:
    if as_json:
        click.echo(json.dumps(facts))
        return
    width = max(map(len, facts), default=0)
    for name, value in facts.items():
        if isinstance(value, dict):
            click.echo(indent + name)
            print_facts(value, False, indent + "  ")
        elif value not in (None, []):
            shown = (
                ", ".join(map(str, value))
                if isinstance(value, list)
                else round(value, 4)
                if isinstance(value, float)
                else value
            )
            click.echo(f"{indent}{name:{width}}  {shown}")
