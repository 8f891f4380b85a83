"""`pegasus reproject`."""

from collections import Counter

import click

from pegasus_cli.options import heads_option


@click.command()
@click.argument("location", metavar="STORE_OR_FOLDER")
@heads_option
def reproject(location: str, heads: str | None) -> None:
    """Apply other heads to stores, without their videos."""
    import pegasus

    outcomes = pegasus.reproject(location, heads)
    for error in filter(None, (outcome.error for outcome in outcomes)):
        click.echo(error, err=True)
    counts = Counter(outcome.status for outcome in outcomes)
    click.echo(f"{counts['encoded']:,} reprojected, {counts['skipped']:,} already done, {counts['failed']:,} failed")
    raise SystemExit(1 if counts["failed"] else 0)
