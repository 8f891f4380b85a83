"""`pegasus dataset`."""

import json
from typing import Any

import click

from pegasus_cli.encoding import encoding_arguments, encoding_options, exit_by, inputs_argument, out_option
from pegasus_cli.options import json_option, model_option


@click.command()
@inputs_argument
@out_option
@model_option
@encoding_options
@click.option(
    "--text",
    type=click.Choice(["seen", "none", "all"]),
    help="Which typed text to keep. `all` keeps passwords too.  [default: seen, or none without OCR]",
)
@click.option("--offset-s", type=float, help="Video time minus log time, in place of the estimate.")
@click.option("--rate", type=float, help="Video seconds for each second of the log, in place of the estimate.")
@click.option("--min-confidence", type=click.FloatRange(0, 1), default=0.9, show_default=True, help="Of a log's fit.")
@click.option("--group-by", metavar="REGEX", help="Videos whose paths give the same match stay in one split.")
@click.option(
    "--min-predicted", type=click.FloatRange(0, 1), default=0.9, show_default=True,
    help="Where there is no log, take the actions from `pegasus label` that are this confident.",
)  # fmt: skip
@json_option
def dataset(as_json: bool, **options: Any) -> None:
    """Join recordings to the action logs beside them, as an inverse-dynamics dataset. Run it again to resume."""
    from pegasus.actions.build import build_dataset
    from pegasus.actions.labeller import LabelOptions
    from pegasus.actions.ocr import INSTALL_OCR

    labelling = LabelOptions(**{name: options.pop(name) for name in LabelOptions.__dataclass_fields__})
    report = build_dataset(**encoding_arguments(**options), options=labelling, progress=True)
    if as_json:
        for row in report.rows:
            click.echo(json.dumps(row))
    click.echo(report, err=as_json)
    if labelling.text is None and report.text == "none":
        click.echo(f"All typed text is masked. To keep what is seen on screen: {INSTALL_OCR}", err=True)
    exit_by(report.run.failures_file)
