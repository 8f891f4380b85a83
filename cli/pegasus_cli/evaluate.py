"""`pegasus eval`."""

import click

from pegasus_cli.eval_events import events


@click.group("eval", commands=[events])
def evaluate() -> None:
    """Score Pegasus on your own recordings, beside baselines."""
