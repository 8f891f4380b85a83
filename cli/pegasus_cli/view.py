"""`pegasus view`."""

from typing import Any

import click

from pegasus_cli.options import video_option


@click.command()
@click.argument("source", metavar="STORE_OR_FOLDER")
@click.option("-o", "--out", required=True, metavar="FILE.html")
@click.option("--pictures/--no-pictures", default=True, help="They need the pixel layer or the video.")
@video_option
def view(source: str, out: str, **options: Any) -> None:
    """Write one HTML page that shows a store's events, or a folder's statistics and failures."""
    import pegasus

    pegasus.view(source, out, **options)
    click.echo(out)
