"""`pegasus export`."""

import re
from typing import Any

import click


def _parse_bytes(context: click.Context, parameter: click.Parameter, text: str) -> int:
    if not (match := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?(?:([kmg])(i?))?b?", text.strip().lower())):
        raise click.BadParameter(f"{text!r} is not a size, such as 256MB or 1GiB")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmg".index(match[2] or " "))


@click.command()
@click.argument("source", metavar="STORE_OR_FOLDER")
@click.option("-o", "--out", required=True, metavar="FILE_OR_FOLDER")
@click.option(
    "--format", type=click.Choice(["csv", "vtt", "safetensors", "webdataset"]), help="[default: the output's suffix]"
)
@click.option("--layout", type=click.Choice(["full", "compact"]), default="full", show_default=True)
@click.option("--shard-size", "shard_bytes", default="256MB", show_default=True, callback=_parse_bytes, help="At most.")
@click.option("--max-tokens", type=int, help="In each sample of a shard.  [default: 2048]")
@click.option("--overwrite", is_flag=True, help="Replace files that are there.")
def export(source: str, out: str, **options: Any) -> None:
    """Write events as CSV or WebVTT, or tokens as safetensors or WebDataset shards."""
    from pegasus.exporting import export

    for file in export(source, out, **options):
        click.echo(file)
