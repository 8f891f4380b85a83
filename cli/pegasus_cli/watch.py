"""`pegasus watch`."""

import json
import signal
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from pegasus_cli.options import (
    device_option,
    domain_option,
    heads_option,
    json_option,
    model_option,
    predictor_option,
    print_event,
    settings_option,
    vlm_options,
)

SECONDS = click.FloatRange(0, 1e9)


@click.command()
@click.argument("source")
@click.option("-o", "--out", "store", metavar="STORE", help="Also write a store, which is readable at any moment.")
@click.option("--pixels", is_flag=True, help="Keep the settled frames in it, for `view` and `reconstruct`.")
@click.option("--overwrite", is_flag=True, help="Replace a store that is there.")
@click.option("--narrate", is_flag=True, help="Have a vision-language model describe the events.")
@vlm_options
@click.option("--min-gap-s", type=SECONDS, default=6.0, show_default=True, help="Between narrations.")
@click.option(
    "--max-gap-s", type=SECONDS, default=60.0, show_default=True, help="Narrate after this long with no event."
)
@click.option(
    "--speed", type=click.FloatRange(0.01, 1000), default=1.0, show_default=True, help="At which a file plays."
)
@click.option(
    "--reconnect-s", type=SECONDS, default=30.0, show_default=True, help="How long to wait for a lost stream."
)
@json_option
@settings_option
@domain_option
@model_option
@heads_option
@predictor_option
@device_option
def watch(
    as_json: bool, settings_file: Path | None, domain: Any, pixels: bool, narrate: bool, vlm: str | None,
    endpoint: str | None, **options: Any,
) -> None:  # fmt: skip
    """Print events as they close. SOURCE is a file, a pipe or -, a URL, camera[:N] or screen[:DISPLAY]."""
    if (vlm or endpoint) and not narrate:
        raise click.UsageError("--vlm and --endpoint go with --narrate")
    import cv2

    from pegasus.live.narration import Narration
    from pegasus.live.watching import Watch
    from pegasus.settings import read_settings
    from pegasus.tokens.model import Model
    from pegasus.vlm.interface import open_vlm

    cv2.setNumThreads(1)  # its pool spins on the cores that decoding needs
    settings = read_settings(settings_file, domain)
    of_model = {name: options.pop(name) for name in ("backbone", "heads", "predictor", "device")}
    model = Model(**of_model) if options["store"] or narrate or settings.domain == "natural" else None
    speaker = open_vlm(vlm, endpoint, of_model["device"]) if narrate else None
    watching = Watch(**options, settings=replace(settings, pixels=settings.pixels or pixels), model=model, vlm=speaker)
    unspoken = 0

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one ends the program at once
        watching.stop()

    handlers = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        for item in watching:
            if not isinstance(item, Narration):
                print_event(item, as_json)
            elif item.error:
                unspoken += 1
                click.echo(item.error, err=True)
            else:
                row = {name: value for name, value in asdict(item).items() if name != "error"}
                click.echo(json.dumps(row) if as_json else f"{item.start_s:9.3f} {item.end_s:9.3f}  {item.text!r}")
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    video = watching.video
    click.echo(f"Watched {video.time_s:.1f} s; {video.dropped_frames:,} frames dropped", err=True)
    if video.damage and video.input.kind == "file":
        raise click.ClickException(f"{video.input.name}: only a part was read: {video.damage}")
    raise SystemExit(1 if unspoken else 0)
