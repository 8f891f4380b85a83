"""`pegasus eval`."""

import click

from pegasus_cli.eval_events import events
from pegasus_cli.eval_fidelity import fidelity


@click.group("eval", commands=[events, fidelity])
def evaluate() -> None:
    """Score Pegasus on your own recordings, beside baselines."""
