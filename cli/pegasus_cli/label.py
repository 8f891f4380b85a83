"""`pegasus label`."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from pegasus_cli.encoding import encoding_arguments, encoding_options, exit_by, inputs_argument
from pegasus_cli.options import json_option, video_option


@click.command()
@inputs_argument
@click.option("-o", "--out", metavar="FOLDER", help="Keep stores and predictions here.  [default: only print them]")
@click.option("--model", "idm", metavar="FILE", help="An IDM from `pegasus train idm`.  [default: the shipped one]")
@click.option("--trajectories", is_flag=True, help="Also write screenshots with PyAutoGUI actions. It needs --out.")
@click.option(
    "--min-confidence", type=click.FloatRange(0, 1), default=0.0, help="Of what is printed, and of trajectories."
)
@click.option(
    "--text/--no-text", "read_text", default=True, help="Read typed text from the screen, if OCR is installed."
)
@json_option
@video_option
@click.option("--backbone", metavar="FOLDER_OR_NAME", help="An open_clip model.  [default: $PEGASUS_MODEL, or SigLIP]")
@encoding_options
def label(out: str | None, as_json: bool, **options: Any) -> None:
    """Predict the actions in videos, stores or folders of them. Run it again to resume."""
    from pegasus.actions.idm.run import label_many
    from pegasus.actions.log import Action
    from pegasus.actions.predictions import action_row

    if options["trajectories"] and out is None:
        raise click.UsageError("--trajectories needs --out")
    alone = [Path(each).name.removesuffix(".zarr") for each in options["inputs"]]

    def show(name: str, actions: list[Action]) -> None:
        for action in actions:
            row = ({} if [name] == alone else {"video": name}) | action_row(action)
            words = (f"{key}={value!r}" for key, value in row.items() if value is not None)
            click.echo(json.dumps(row) if as_json else " ".join(words))

    with TemporaryDirectory() as scratch:
        shown = show if as_json or out is None else None
        report = label_many(**encoding_arguments(**options), out=out or scratch, on_labelled=shown, progress=True)
    click.echo(report, err=shown is not None)
    if out is None:
        raise SystemExit(int(bool(report.run.problems)))
    exit_by(report.run.failures_file)
