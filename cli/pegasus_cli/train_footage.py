"""`pegasus train footage`."""

from pathlib import Path
from typing import Any

import click

from pegasus_cli.options import seed_option


@click.command()
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.argument("clips", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--split", type=click.Choice(["train", "test"]), default="train", show_default=True, help="Of the photographs."
)
@click.option("--count", type=click.IntRange(min=1), default=1, show_default=True, help="How many videos.")
@click.option("--seconds", type=click.FloatRange(min=3), default=60.0, show_default=True, help="Least length of each.")
@click.option(
    "--labels", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="The clips' own boundaries."
)
@seed_option
def footage(out: Path, **options: Any) -> None:
    """Splice generated camera shots, and stretches of any CLIPS, into videos with labelled boundaries in OUT."""
    from pegasus_train.natural.footage import make_footage

    for video in make_footage(out, **options):
        click.echo(video)
