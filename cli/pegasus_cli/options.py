"""Options and output that several commands share."""

import json
from pathlib import Path
from typing import Any

import click

settings_option = click.option(
    "--settings",
    "settings_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A TOML file of settings, such as `pegasus eval events --tune` writes.",
)
domain_option = click.option(
    "--domain", type=click.Choice(["screen"]), default="screen", expose_value=False, help="What the video shows."
)
model_option = click.option(
    "--model", "backbone", metavar="FOLDER_OR_NAME", help="An open_clip model.  [default: $PEGASUS_MODEL, or SigLIP]"
)
heads_option = click.option(
    "--heads", metavar="FILE", help="Heads from `pegasus train heads`.  [default: those shipped with Pegasus]"
)
device_option = click.option("--device", help="cpu, cuda, cuda:N or mps.  [default: the fastest]")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, one object a line.")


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
