"""`pegasus ask`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from pegasus_cli.options import (
    device_option,
    domain_option,
    json_option,
    model_option,
    settings_option,
    video_option,
    vlm_options,
)


@click.command()
@click.argument("source", metavar="VIDEO_OR_STORE")
@click.argument("question")
@vlm_options
@click.option(
    "--max-tokens", type=click.IntRange(1, 10**6), help="Of evidence.  [default: a tenth of the dense tokens, or less]"
)
@click.option(
    "--keep", metavar="FOLDER", help="Where the memory is kept for later questions.  [default: beside the source]"
)
@json_option
@video_option
@settings_option
@domain_option
@model_option
@device_option
def ask(
    as_json: bool, vlm: str | None, endpoint: str | None, settings_file: Path | None, domain: Any, backbone: str | None,
    device: str | None, **options: Any,
) -> None:  # fmt: skip
    """Answer a question about a video, a store, or the store that `watch --pixels` is writing."""
    import pegasus
    from pegasus.settings import read_settings

    settings, model = read_settings(settings_file, domain), pegasus.Model(backbone, device=device)
    answer = pegasus.ask(
        **options, vlm=pegasus.open_vlm(vlm, endpoint, device), settings=settings, model=model, progress=True
    )
    times = ", ".join(f"{time_s:.1f}" for time_s in answer.evidence_s)
    click.echo(
        json.dumps(asdict(answer))
        if as_json
        else f"{answer.answer}\n\nFrom {answer.visual_tokens:,} tokens, at {times} s"
    )
