"""`pegasus eval events`."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from pegasus_cli.options import json_option, settings_option


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@json_option
@settings_option
@click.option(
    "--tune",
    "tuned_file",
    is_flag=False,
    flag_value="pegasus-settings.toml",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="[FILE]",
    help="Search for the best settings, write them to FILE (pegasus-settings.toml) and score those.",
)
@click.option("--peer-python", metavar="PATH", help="A Python that has PySceneDetect, if this one does not.")
def events(
    folder: Path, as_json: bool, settings_file: Path | None, tuned_file: Path | None, peer_python: str | None
) -> None:
    """Score the detector on the videos in DIR that have a NAME.actions.jsonl, beside baselines."""
    import cv2

    from pegasus.settings import read_settings
    from pegasus_train.evaluation.events import evaluate_events, tune_settings, write_settings
    from pegasus_train.evaluation.events_labels import find_recordings
    from pegasus_train.evaluation.events_peer import INSTALL_HINT, has_peer

    cv2.setNumThreads(1)
    recordings, settings = find_recordings(folder), read_settings(settings_file).detector
    if tuned_file and not tuned_file.parent.is_dir():
        raise click.UsageError(f"{tuned_file}: its folder does not exist")
    python = peer_python or sys.executable
    if not (found := has_peer(python)):
        if peer_python:
            raise click.UsageError(f"{peer_python}: cannot import scenedetect. {INSTALL_HINT}")
        click.echo(INSTALL_HINT, err=True)
    if tuned_file:
        settings = tune_settings(recordings, settings)
        write_settings(settings, tuned_file)
        click.echo(f"Wrote {tuned_file}. The scores below are on the recordings that it was tuned on.", err=True)
    for row in evaluate_events(recordings, settings, python if found else None):
        click.echo(json.dumps(row) if as_json else _describe(row))


def _describe(row: dict[str, Any]) -> str:
    lines = [
        "{detector:14} F1 {f1:.3f}  precision {precision:.3f}  recall {recall:.3f}  "
        "({found} found, {missed} missed, {false} false)".format(**row),
        ", ".join(f"{kind} {found}/{total}" for kind, (found, total) in row["recall_by_type"].items()),
    ]
    if row.get("box_coverage") is not None:
        lines.append("boxes cover {box_coverage:.1%}, with {box_area_ratio:.2f} times the area needed".format(**row))
    if row.get("pointer_near") is not None:
        lines.append("pointer near {pointer_near:.1%} of clicks, unknown for {pointer_unknown:.1%}".format(**row))
    return "\n    ".join(lines)
