"""The options of the commands that encode folders."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from pegasus_cli.options import device_option, domain_option, heads_option, predictor_option, settings_option


def _parse_shard(context: click.Context, parameter: click.Parameter, text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)):
        raise click.BadParameter(f"{text!r} is not I/N, such as 0/8")
    return int(match[1]), int(match[2])


inputs_argument = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
out_option = click.option(
    "-o", "--out", required=True, metavar="FOLDER", help="Where the stores go: a folder or a URL."
)
_OPTIONS = [
    click.option("--pixels", is_flag=True, help="Keep the settled frames, for `reconstruct`."),
    click.option("--no-embeddings", is_flag=True, help="Drop the backbone's embeddings, which new heads need."),
    settings_option,
    domain_option,
    heads_option,
    predictor_option,
    device_option,
    click.option("--precision", type=click.Choice(["int8", "fp16", "fp32"]), help="[default: the fastest]"),
    click.option("--cores", type=click.IntRange(min=1), help="How many cores to use.  [default: all]"),
    click.option("--overwrite", is_flag=True, help="Replace stores that are damaged or were made differently."),
    click.option("--shard", default="0/1", metavar="I/N", callback=_parse_shard, help="Do one of N shares, from 0."),
    click.option("--ray", "ray_address", metavar="ADDRESS", help="Encode on this Ray cluster."),
    click.option(
        "--stall-s",
        type=click.FloatRange(1, 1e6),
        default=120.0,
        show_default=True,
        help="Give up on a video after this long without progress.",
    ),
]


def encoding_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def encoding_arguments(
    pixels: bool,
    no_embeddings: bool,
    settings_file: Path | None,
    domain: Any,
    predictor: str | None,
    backbone: str | None,
    heads: str | None,
    device: str | None,
    precision: str | None,
    cores: int | None,
    **others: Any,
) -> dict[str, Any]:
    """From the options' values to the arguments of `encode_many`."""
    from pegasus.settings import read_settings
    from pegasus.tokens.model import Model

    settings = read_settings(settings_file, domain)
    settings = replace(settings, pixels=settings.pixels or pixels, embeddings=settings.embeddings and not no_embeddings)
    model = Model(backbone, heads=heads, predictor=predictor, device=device, precision=precision, threads=cores)
    return {"settings": settings, "model": model, **others}


def exit_by(failures_file: Path | None) -> None:
    if failures_file:
        click.echo(f"Listed in {failures_file}", err=True)
        raise SystemExit(1)
