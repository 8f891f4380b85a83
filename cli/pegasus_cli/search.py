"""`pegasus search`."""

import json
from dataclasses import asdict

import click

from pegasus_cli.options import device_option, json_option, model_option


@click.command()
@click.argument("folder")
@click.argument("text", required=False)
@click.option("--image", metavar="FILE", help="Search for a screenshot instead.")
@click.option("-n", "--count", type=click.IntRange(1, 10_000), default=10, show_default=True, help="How many hits.")
@click.option("--index", "index_folder", metavar="FOLDER", help="Keep the index here.  [default: inside FOLDER]")
@json_option
@model_option
@device_option
def search(
    folder: str, text: str | None, image: str | None, count: int, index_folder: str | None, as_json: bool,
    backbone: str | None, device: str | None,
) -> None:  # fmt: skip
    """Find the moments in a folder of stores that match a phrase or a screenshot, best first."""
    if (text is None) == (image is None):
        raise click.UsageError("give either TEXT or --image")
    from pegasus.searching import Searcher
    from pegasus.tokens.model import NO_HEADS, Model

    model = Model(backbone, heads=NO_HEADS, device=device)
    searcher = Searcher(folder, model=model, index_folder=index_folder, progress=True)
    for hit in searcher.by_text(text or "", count) if image is None else searcher.by_image(image, count):
        line = f"{hit.score:.3f} {hit.time_s:9.2f} {hit.end_s:9.2f}  {hit.store}"
        click.echo(json.dumps(asdict(hit), default=str) if as_json else line)
    for problem in searcher.problems:
        click.echo(problem, err=True)
    raise SystemExit(1 if searcher.problems else 0)
