"""`pegasus train record`."""

from pathlib import Path
from typing import Any

import click


@click.command()
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--split", type=click.Choice(["train", "test"]), default="train", show_default=True)
@click.option("--kind", type=click.Choice(["web", "desktop"]), default="web", show_default=True)
@click.option("--count", type=click.IntRange(min=1), default=1, show_default=True, help="How many recordings.")
@click.option("--pace", type=click.Choice(["slow", "fast", "mixed"]), default="mixed", show_default=True)
@click.option("--seconds", type=click.FloatRange(min=3), default=45.0, show_default=True, help="Length of each.")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Seed of the first.")
@click.option("--fps", type=click.IntRange(1, 120), help="Frame rate.  [default: drawn from the seed]")
def record(out: Path, **options: Any) -> None:
    """Make screen recordings with script-labelled actions in OUT, skipping those already there."""
    from pegasus_train.recorder import make_recordings

    try:
        for video in make_recordings(out, **options):
            click.echo(video)
    except (ImportError, OSError, RuntimeError) as error:
        raise click.ClickException(str(error)) from error
