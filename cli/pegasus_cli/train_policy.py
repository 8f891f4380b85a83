"""`pegasus train policy`."""

from pathlib import Path
from typing import Any

import click

from pegasus_cli.options import cloning_options, seed_option, weights_options


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path), default="demonstrations")
@weights_options("policy.safetensors")
@click.option("--encoding", type=click.Choice(["events", "uniform", "dense"]), default="events", show_default=True)
@click.option("--labels", type=click.Choice(["logged", "predicted"]), default="logged", show_default=True)
@click.option("--from-idm/--from-scratch", default=True, help="Start from the shipped IDM's weights.  [default]")
@cloning_options
@seed_option
def policy(
    folder: Path, out: Path, encoding: Any, labels: Any, from_idm: bool, seed: int, overwrite: bool, **effort: int
) -> None:
    """Clone a demonstrator of 20 browser tasks. Demonstrations that DIR lacks are recorded. It resumes."""
    from pegasus_train.policy.run import Effort, train_policy
    from pegasus_train.policy.weights import Variant

    variant = Variant(encoding, labels, from_idm, openings=labels == "logged" and effort["opening_layouts"] > 0)
    about = train_policy(folder, out, variant, Effort(**effort), seed=seed, overwrite=overwrite)
    click.echo(f"{out}: {about.variant}, from {about.actions:,} actions")
