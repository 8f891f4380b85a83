"""`pegasus train idm`."""

from pathlib import Path
from typing import Any

import click

from pegasus_cli.options import FOLDER, device_option, seed_option, weights_options


@click.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@weights_options("idm.safetensors")
@click.option("--size", type=click.Choice(["small", "medium", "large"]), help="4.2M, 9.5M or 18M.  [default: small]")
@click.option("--init", metavar="FILE", help="Fine-tune this IDM; `shipped` names the one that comes with Pegasus.")
@click.option(
    "--split", "splits", type=click.Choice(["train", "validation", "test"]), multiple=True, default=["train"],
    help="Learn from this split; repeat it for more.  [default: train]",
)  # fmt: skip
@click.option("--epochs", type=click.IntRange(1, 10_000), default=40, show_default=True)
@click.option("--max-events", type=click.IntRange(min=1), default=300_000, show_default=True, help="Sample this many.")
@seed_option
@device_option
def idm(folder: Path, out: Path, **options: Any) -> None:
    """Fit an inverse dynamics model on a folder from `pegasus dataset`, or on videos with logs. It resumes."""
    from pegasus_train.idm.run import train_idm

    trained = train_idm(folder, out, **options)
    click.echo(
        f"{out}: IDM {trained.checkpoint.fingerprint} with {trained.parameters / 1e6:.1f}M parameters, "
        f"from {trained.events:,} events in {trained.recordings:,} recordings"
    )
