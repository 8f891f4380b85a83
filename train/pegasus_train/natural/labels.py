"""Labelled boundaries: lists of [start_s, end_s], in NAME.boundaries.json or in one file under each video's name."""

from pathlib import Path

import msgspec

from pegasus.actions.readers.text import Number, read_json

LABELS_SUFFIX = ".boundaries.json"
type Spans = list[tuple[float, float]]


class _Span(msgspec.Struct, array_like=True):
    start_s: Number
    end_s: Number


def read_boundaries(video: Path, name: str, labels: Path | None) -> Spans | None:
    own = video.with_suffix(LABELS_SUFFIX)
    if labels:
        spans = read_json(labels, dict[str, list[_Span] | str]).get(name)
    else:
        spans = read_json(own, list[_Span]) if own.exists() else None
    return sorted((span.start_s, span.end_s) for span in spans) if isinstance(spans, list) else None
