"""`pegasus detect`."""

import json
from pathlib import Path

import click

from pegasus_cli.options import domain_option, json_option, settings_option


@click.command()
@click.argument("path", metavar="VIDEO", type=click.Path(path_type=Path))
@json_option
@settings_option
@domain_option
def detect(path: Path, as_json: bool, settings_file: Path | None) -> None:
    """Print the moments when the screen changes."""
    import cv2

    import pegasus
    from pegasus.settings import read_settings
    from pegasus.video import Video

    cv2.setNumThreads(1)  # its pool spins on the cores that decoding needs
    video = Video(path)
    for event in pegasus.detect(video, detector=read_settings(settings_file).detector):
        if as_json:
            times = {"start_s": round(event.start_s, 6), "end_s": round(event.end_s, 6)}
            click.echo(json.dumps(times | {"boxes": event.boxes, "pointer": event.pointer, "flags": event.flags}))
        else:
            boxes = (f"{box.width}x{box.height}+{box.x0}+{box.y0}" for box in event.boxes)
            click.echo(" ".join([f"{event.start_s:9.3f} {event.end_s:9.3f} ", *boxes, *event.flags]))
    if video.damage:
        raise click.ClickException(f"{path}: only a part was read: {video.damage}")
