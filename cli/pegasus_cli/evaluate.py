"""`pegasus eval`."""

import click

from pegasus_cli.eval_boundaries import boundaries
from pegasus_cli.eval_events import events
from pegasus_cli.eval_fidelity import fidelity
from pegasus_cli.eval_idm import idm
from pegasus_cli.eval_policy import policy
from pegasus_cli.eval_pruning import pruning
from pegasus_cli.eval_qa import qa


@click.group("eval", commands=[events, boundaries, fidelity, idm, policy, qa, pruning])
def evaluate() -> None:
    """Score Pegasus on your own recordings, beside baselines."""
