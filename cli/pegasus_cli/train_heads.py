"""`pegasus train heads`."""

from pathlib import Path
from typing import Any

import click

from pegasus_cli.options import device_option, model_option, settings_option


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "-o", "--out", type=click.Path(dir_okay=False, path_type=Path), default="heads.safetensors", show_default=True
)
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, show_default=True)
@click.option("--max-events", type=click.IntRange(min=16), default=30_000, show_default=True, help="Sample this many.")
@click.option("--overwrite", is_flag=True, help="Replace heads that are already at the output.")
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
