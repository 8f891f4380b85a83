"""`pegasus eval boundaries`."""

from pathlib import Path
from typing import Any

import click

from pegasus_cli.options import (
    FOLDER,
    device_option,
    json_option,
    model_option,
    predictor_option,
    print_facts,
    settings_option,
)


@click.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@click.option(
    "--labels", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="One JSON file for all videos."
)
@click.option("--peer-python", metavar="PYTHON", help="An interpreter that has PySceneDetect, to score that too.")
@json_option
@settings_option
@model_option
@predictor_option
@device_option
def boundaries(
    folder: Path,
    labels: Path | None,
    peer_python: str | None,
    as_json: bool,
    settings_file: Path | None,
    **options: Any,
) -> None:
    """Score the natural detector on videos with NAME.boundaries.json files, with each cue left out in turn."""
    from pegasus.settings import read_settings
    from pegasus.tokens.model import Model
    from pegasus_train.evaluation.boundaries import evaluate_boundaries

    model, settings = Model(heads="none", **options), read_settings(settings_file, "natural")
    print_facts(evaluate_boundaries(folder, model, settings, labels, peer_python), as_json)
