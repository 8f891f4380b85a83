"""`pegasus encode`."""

from typing import Any

import click

from pegasus_cli.encoding import encoding_arguments, encoding_options, exit_by, inputs_argument, out_option
from pegasus_cli.options import model_option


@click.command()
@inputs_argument
@out_option
@model_option
@encoding_options
@click.option("--dry-run", is_flag=True, help="Write nothing; estimate hours and bytes from a sample.")
def encode(dry_run: bool, **options: Any) -> None:
    """Encode videos, and folders of them, into Zarr stores. Run it again to finish what is left."""
    from pegasus.batch.estimate import estimate
    from pegasus.batch.run import encode_many

    arguments = encoding_arguments(**options)
    if dry_run:
        guess = estimate(*(arguments[name] for name in ("inputs", "out", "settings", "model", "overwrite", "shard")))
        for problem in guess.problems:
            click.echo(problem, err=True)
        click.echo(guess)
        raise SystemExit(int(bool(guess.problems)))
    report = encode_many(**arguments, progress=True)
    click.echo(report)
    exit_by(report.failures_file)
