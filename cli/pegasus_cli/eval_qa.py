"""`pegasus eval qa`."""

from pathlib import Path
from typing import Any

import click

from pegasus_cli.options import FOLDER, device_option, json_option, print_facts


@click.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@click.option(
    "--annotations",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="GUI-World's, for videos under DIR.",
)
@click.option("--each", type=click.IntRange(min=1), default=20, show_default=True, help="Questions made from each log.")
@click.option(
    "--max-tokens", type=click.IntRange(min=64), default=512, show_default=True, help="That each method reads."
)
@click.option("--answers/--no-answers", default=True, help="Without them, only the store's evidence is scored.")
@click.option("--vlm", metavar="NAME", help="A SmolVLM or Idefics3 model or folder.  [default: SmolVLM2]")
@click.option("--work", type=click.Path(file_okay=False, path_type=Path), help="Keep stores and memories here.")
@json_option
@device_option
def qa(
    folder: Path, answers: bool, vlm: str | None, device: str | None, work: Path | None, as_json: bool, **options: Any
) -> None:
    """Score `ask` on questions made from the logs of DIR's videos, beside uniform frames, recent frames and none."""
    from tempfile import TemporaryDirectory

    from pegasus.vlm.interface import open_vlm
    from pegasus_train.evaluation.qa import evaluate_qa

    with TemporaryDirectory() as scratch:
        model = open_vlm(vlm, device=device) if answers else None
        print_facts(evaluate_qa(folder, work or Path(scratch), model, **options), as_json)
