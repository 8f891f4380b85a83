"""`pegasus eval pruning`."""

from pathlib import Path
from typing import Any

import click

from pegasus_cli.options import device_option, json_option, print_facts


@click.command()
@click.option("--keep", type=click.FloatRange(0, 1, min_open=True), help="[default: that of `pegasus.prune`]")
@click.option("--episodes", type=click.IntRange(min=1), default=200, show_default=True)
@click.option(
    "--curve", "curve_episodes", metavar="EPISODES", type=click.IntRange(min=0), default=0,
    help="Play this many with other shares, and with FastV, random pruning and no history.",
)  # fmt: skip
@click.option("--demonstrations", type=click.IntRange(min=2), default=300, show_default=True, help="To fit the head.")
@click.option("--vlm", metavar="NAME", default="HuggingFaceTB/SmolVLM2-256M-Video-Instruct", show_default=True)
@click.option("--work", type=click.Path(file_okay=False, path_type=Path), help="Keep the demonstrations' states here.")
@json_option
@device_option
def pruning(keep: float | None, vlm: str, device: str | None, work: Path | None, as_json: bool, **options: Any) -> None:
    """Score token pruning against dense inference, on a simulated reach-and-place task."""
    from tempfile import TemporaryDirectory

    from pegasus.vlm.interface import open_vlm
    from pegasus.vlm.pruning.choice import KEEP
    from pegasus_train.evaluation.pruning import evaluate_pruning

    with TemporaryDirectory() as scratch:
        model = open_vlm(vlm, device=device)
        print_facts(evaluate_pruning(model, work or Path(scratch), keep=keep or KEEP, **options), as_json)
