"""Options that several commands share."""

from pathlib import Path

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
