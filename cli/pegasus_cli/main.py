"""The `pegasus` command. Each subcommand imports the library only when it runs, so that `--help` is instant."""

from typing import Any

import click

from pegasus.errors import PegasusError, UsageError
from pegasus_cli.ask import ask
from pegasus_cli.dataset import dataset
from pegasus_cli.detect import detect
from pegasus_cli.encode import encode
from pegasus_cli.evaluate import evaluate
from pegasus_cli.export import export
from pegasus_cli.index import index
from pegasus_cli.info import info
from pegasus_cli.label import label
from pegasus_cli.reconstruct import reconstruct
from pegasus_cli.record import record
from pegasus_cli.reproject import reproject
from pegasus_cli.search import search
from pegasus_cli.train_edit import edit
from pegasus_cli.train_footage import footage
from pegasus_cli.train_heads import heads
from pegasus_cli.train_idm import idm
from pegasus_cli.train_policy import policy
from pegasus_cli.train_predictor import predictor
from pegasus_cli.verify import verify
from pegasus_cli.view import view
from pegasus_cli.watch import watch


class _WrongUsage(click.ClickException):
    exit_code = 2


class _OneLineErrors(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except PegasusError as error:
            raise (_WrongUsage if isinstance(error, UsageError) else click.ClickException)(str(error)) from error
        except OSError as error:
            if error.filename is None:
                raise
            raise click.ClickException(f"{error.filename}: {error.strerror}") from error


@click.group(
    cls=_OneLineErrors,
    commands=[
        encode,
        watch,
        dataset,
        label,
        view,
        search,
        ask,
        export,
        detect,
        info,
        verify,
        index,
        reconstruct,
        reproject,
        evaluate,
    ],
)
@click.version_option(package_name="pegasus-tokens")
def main() -> None:
    """Turn screen recordings into short token sequences."""


@main.group(commands=[record, edit, footage, heads, idm, policy, predictor])
def train() -> None:
    """Make training recordings and fit the models."""
