"""`pegasus eval idm`."""

from pathlib import Path
from typing import Any

import click

from pegasus_cli.options import FOLDER, json_option, print_facts, video_option


@click.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@click.option("--model", "idm", metavar="FILE", help="An IDM from `pegasus train idm`.  [default: the shipped one]")
@click.option("--split", type=click.Choice(["train", "validation", "test"]), help="[default: every recording]")
@click.option("--text/--no-text", "read_text", default=True, help="Score typed text, if OCR is installed.")
@click.option(
    "--compare", type=FOLDER, metavar="TRAIN_DIR", help="Instead, train on events and on frames, and score each."
)
@click.option(
    "--work",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep stores, labels with all their text, and runs here.",
)
@click.option(
    "--size",
    "sizes",
    type=click.Choice(["small", "medium", "large"]),
    multiple=True,
    help="For --compare.  [default: all]",
)
@click.option("--seeds", type=click.IntRange(min=1), default=3, show_default=True, help="For --compare.")
@click.option("--epochs", type=click.IntRange(min=1), default=20, show_default=True, help="For --compare.")
@json_option
@video_option
def idm(folder: Path, as_json: bool, compare: Path | None, work: Path | None, **options: Any) -> None:
    """Score predicted actions on a folder from `pegasus dataset`, or on videos with logs."""
    from tempfile import TemporaryDirectory

    from pegasus_train.evaluation.idm import evaluate_idm
    from pegasus_train.evaluation.idm_comparison import compare_inputs

    budget = {name: options.pop(name) for name in ("sizes", "seeds", "epochs")}
    with TemporaryDirectory() as scratch:
        work = work or Path(scratch)
        if compare:
            scores = compare_inputs(compare, folder, work, split=options["split"], video=options["video"], **budget)
        else:
            scores = evaluate_idm(folder, work, **options)
    print_facts(scores, as_json)
