"""`pegasus train predictor`."""

from pathlib import Path
from typing import Any

import click

from pegasus_cli.options import FOLDER, device_option, model_option, seed_option, settings_option, weights_options


@click.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@weights_options("predictor.safetensors")
@seed_option
@settings_option
@model_option
@device_option
def predictor(
    folder: Path, out: Path, settings_file: Path | None, backbone: str | None, device: str | None, **options: Any
) -> None:
    """Fit the natural detector's next-embedding predictor on DIR's videos. No labels are needed. It resumes."""
    from pegasus.settings import read_settings
    from pegasus.tokens.model import Model
    from pegasus_train.natural.predictor import train_predictor

    model, settings = Model(backbone, heads="none", device=device), read_settings(settings_file, "natural")
    trained = train_predictor(folder, out, model=model, settings=settings, **options)
    click.echo(
        f"{out}: predictor {trained.predictor.fingerprint}, from {trained.pairs:,} pairs. Its held-out error "
        f"is {trained.error:.4f}; predicting no change gives {trained.unchanged_error:.4f}"
    )
