"""`pegasus encode`."""

import re
from dataclasses import replace
from pathlib import Path

import click

from pegasus_cli.options import device_option, domain_option, heads_option, model_option, settings_option


def _parse_shard(context: click.Context, parameter: click.Parameter, text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)):
        raise click.BadParameter(f"{text!r} is not I/N, such as 0/8")
    return int(match[1]), int(match[2])


@click.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option("-o", "--out", required=True, metavar="FOLDER", help="Where the stores go: a folder or a URL.")
@click.option("--pixels", is_flag=True, help="Keep the settled frames, for `reconstruct`.")
@click.option("--no-embeddings", is_flag=True, help="Drop the backbone's embeddings, which new heads need.")
@settings_option
@domain_option
@model_option
@heads_option
@device_option
@click.option("--precision", type=click.Choice(["int8", "fp16", "fp32"]), help="[default: the fastest]")
@click.option("--cores", type=click.IntRange(min=1), help="How many cores to use.  [default: all]")
@click.option("--overwrite", is_flag=True, help="Replace stores that are damaged or were made differently.")
@click.option("--dry-run", is_flag=True, help="Write nothing; estimate hours and bytes from a sample.")
@click.option("--shard", default="0/1", metavar="I/N", callback=_parse_shard, help="Do one of N shares, from 0.")
@click.option("--ray", "ray_address", metavar="ADDRESS", help="Run on this Ray cluster.")
@click.option(
    "--stall-s",
    type=click.FloatRange(min=1),
    default=120.0,
    show_default=True,
    help="Give up on a video after this long without progress.",
)
def encode(
    inputs: tuple[str, ...],
    out: str,
    pixels: bool,
    no_embeddings: bool,
    settings_file: Path | None,
    backbone: str | None,
    heads: str | None,
    device: str | None,
    precision: str | None,
    cores: int | None,
    overwrite: bool,
    dry_run: bool,
    shard: tuple[int, int],
    ray_address: str | None,
    stall_s: float,
) -> None:
    """Encode videos, and folders of them, into Zarr stores. Run it again to finish what is left."""
    from pegasus.batch.estimate import estimate
    from pegasus.batch.run import encode_many
    from pegasus.settings import read_settings
    from pegasus.tokens.model import Model

    settings = read_settings(settings_file)
    settings = replace(settings, pixels=settings.pixels or pixels, embeddings=settings.embeddings and not no_embeddings)
    model = Model(backbone, heads=heads, device=device, precision=precision, threads=cores)
    if dry_run:
        guess = estimate(inputs, out, settings, model, overwrite, shard)
        for problem in guess.problems:
            click.echo(problem, err=True)
        click.echo(guess)
        raise SystemExit(bool(guess.problems))
    report = encode_many(
        inputs, out, settings=settings, model=model, overwrite=overwrite, shard=shard,
        ray_address=ray_address, stall_s=stall_s, progress=True,
    )  # fmt: skip
    click.echo(report)
    if report.problems:
        click.echo(f"Listed in {report.failures_file}", err=True)
        raise SystemExit(1)
