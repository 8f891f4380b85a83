"""`pegasus eval events`."""

import click


@click.command()
def events() -> None:
    """Score the detector on labelled recordings."""
    raise NotImplementedError
