"""`pegasus train edit`."""

from pathlib import Path
from typing import Any

import click

from pegasus_cli.options import FOLDER, seed_option


@click.command()
@click.argument("source", metavar="DIR", type=FOLDER)
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--count", type=click.IntRange(min=1), default=1, show_default=True, help="How many videos.")
@click.option("--seconds", type=click.FloatRange(min=3), default=60.0, show_default=True, help="Least length of each.")
@seed_option
def edit(source: Path, out: Path, **options: Any) -> None:
    """Splice DIR's labelled recordings into zoomed, captioned CRF 32 videos with logs, in OUT."""
    from pegasus_train.recorder.editing import make_edited

    for video in make_edited(source, out, **options):
        click.echo(video)
