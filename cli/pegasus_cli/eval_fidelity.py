"""`pegasus eval fidelity`."""

from pathlib import Path
from typing import Any

import click

from pegasus_cli.options import (
    FOLDER,
    device_option,
    heads_option,
    json_option,
    model_option,
    print_facts,
    settings_option,
    video_option,
)


@click.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@click.option("--gallery", "gallery_size", type=click.IntRange(min=2), default=1000, show_default=True, help="Screens.")
@click.option("--baselines/--no-baselines", default=True, help="Those of retrieval, which take most of the time.")
@video_option
@json_option
@settings_option
@model_option
@heads_option
@device_option
def fidelity(
    folder: Path,
    as_json: bool,
    settings_file: Path | None,
    backbone: str | None,
    heads: str | None,
    device: str | None,
    **options: Any,
) -> None:
    """Measure what tokens and the pixel layer keep of DIR's videos or stores."""
    from pegasus.settings import read_settings
    from pegasus.tokens.model import Model
    from pegasus_train.evaluation.fidelity import evaluate_fidelity

    model = Model(backbone, heads=heads, device=device)
    scores = evaluate_fidelity(folder, model, settings=read_settings(settings_file), **options)
    if not as_json:
        scores["budgets"] = {f"{row.pop('share_of_full'):.0%} of full": row for row in scores.get("budgets", [])}
    print_facts(scores, as_json)
