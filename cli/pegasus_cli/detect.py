"""`pegasus detect`."""

from pathlib import Path
from typing import Any

import click

from pegasus_cli.options import (
    device_option,
    domain_option,
    json_option,
    model_option,
    predictor_option,
    print_event,
    settings_option,
)


@click.command()
@click.argument("path", metavar="VIDEO", type=click.Path(path_type=Path))
@json_option
@settings_option
@domain_option
@model_option
@predictor_option
@device_option
def detect(path: Path, as_json: bool, settings_file: Path | None, domain: Any, **model_options: Any) -> None:
    """Print the moments when the picture changes. Only the natural domain loads a model."""
    import cv2

    import pegasus
    from pegasus.settings import read_settings
    from pegasus.video import Video

    cv2.setNumThreads(1)  # its pool spins on the cores that decoding needs
    video, settings = Video(path), read_settings(settings_file, domain)
    model = pegasus.Model(heads="none", **model_options) if settings.domain == "natural" else None
    for event in pegasus.detect(video, detector=settings, model=model):
        print_event(event, as_json)
    if video.damage:
        raise click.ClickException(f"{path}: only a part was read: {video.damage}")
