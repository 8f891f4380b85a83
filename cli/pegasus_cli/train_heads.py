"""`pegasus train heads`."""

from pathlib import Path
from typing import Any

import click

from pegasus_cli.options import FOLDER, device_option, model_option, seed_option, settings_option, weights_options


@click.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@weights_options("heads.safetensors")
@seed_option
@click.option("--max-events", type=click.IntRange(min=16), default=30_000, show_default=True, help="Sample this many.")
@settings_option
@model_option
@device_option
def heads(folder: Path, out: Path, settings_file: Path | None, **options: Any) -> None:
    """Fit the heads on DIR's stores, or on its videos. No labels are needed. Run it again to resume."""
    from pegasus.settings import read_settings
    from pegasus_train.heads import train_heads

    trained = train_heads(folder, out, settings=read_settings(settings_file), **options)
    click.echo(
        f"{out}: heads {trained.file.fingerprint}, from {trained.events:,} events in {trained.recordings:,} recordings"
    )
