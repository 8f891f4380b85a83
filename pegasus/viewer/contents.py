"""What a recording's page and a folder's page say, as plain values."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from pegasus.actions.known import known_actions
from pegasus.actions.log import ACTION_TYPES
from pegasus.actions.predictions import action_row
from pegasus.batch.report import failure_lines
from pegasus.errors import NotAStoreError
from pegasus.recording import Recording
from pegasus.store.format import SUFFIX
from pegasus.store.index import read_index
from pegasus.store.layouts import LAYOUTS, present_slots
from pegasus.store.tables import EMBEDDING_ROWS, named
from pegasus.store.totals import Totals, span
from pegasus.tokens.steps import NONE

OVERVIEW_COLUMNS = ("duration_s", "events", "events_per_minute", "continuous_share", "cuts", "tokens_full", "partial")


def recording_contents(recording: Recording) -> dict[str, Any]:
    record, store = recording.record, recording.store
    steps, rows, grid = store.read("steps"), store.read("rows"), store.grid
    own = np.flatnonzero(named(steps)["event"] != NONE)
    tokens = np.column_stack([present_slots(steps, rows, grid, layout)[own].sum(axis=1) for layout in LAYOUTS])
    cell_ids = rows[:, EMBEDDING_ROWS, : len(grid)]
    # An image's number is new when it is higher than any before it.
    fresh = cell_ids[own] > np.maximum.accumulate(rows[:, EMBEDDING_ROWS].max(axis=1))[own - 1, None]
    states = (cell_ids[own] != cell_ids[own - 1]) * (1 + fresh)
    events = [
        {
            name: getattr(event, name)
            for name in ("start_s", "end_s", "boxes", "pointer", "flags", "continuing", "score")
        }
        | {"tokens": counts, "cells": "".join(map(str, cells))}
        for event, counts, cells in zip(recording.events, tokens.tolist(), states.tolist(), strict=True)
    ]
    counts, name = record.counts, recording.path.name.removesuffix(SUFFIX)
    totals = Totals(1, record.duration_s, counts.events, counts.tokens_full, counts.tokens_compact)
    trace = [recording.trace[column].astype(float).round(2).tolist() for column in ("time_s", "score", "threshold")]
    actions = [
        {"event": entry.event} | action_row(each) for entry in known_actions(recording) for each in entry.actions
    ]
    return {
        "name": name,
        "facts": _facts(totals) | {"frame": "{} \N{MULTIPLICATION SIGN} {}".format(*recording.size)},
        "warning": record.damage or ("still being written" if recording.partial else None),
        "log_name": f"{Path(record.source.path if record.source else name).stem}.actions.jsonl",
        "duration_s": record.duration_s,
        "size": recording.size,
        "cells": grid.cells.tolist(),
        "events": events,
        "trace": trace,
        "types": ACTION_TYPES,
        "predicted": any(action["confidence"] is not None for action in actions),
        "actions": actions,
    }


def folder_contents(folder: Path) -> dict[str, Any]:
    index = read_index(folder)
    failures = [*map(json.loads, failure_lines(folder))]
    failures += [{"status": "unreadable", "cause": str(problem)} for problem in index.problems]
    if not len(index.table) and not failures:
        raise NotAStoreError(f"{folder}: no stores")
    return {
        "name": folder.absolute().name,
        "facts": {"recordings": f"{len(index.table):,}"} | _facts(index.totals),
        "names": [name.removesuffix(SUFFIX) for name in index.names],
        "columns": {name: index.table[name].to_numpy().astype(float).round(3).tolist() for name in OVERVIEW_COLUMNS},
        "failures": [{"status": failure["status"], "cause": failure["cause"]} for failure in failures],
    }


def _facts(totals: Totals) -> dict[str, str]:
    return {
        "of video": span(totals.duration_s),
        "events": f"{totals.events:,}",
        "tokens": f"{totals.tokens_full:,}",
        "in compact": f"{totals.tokens_compact:,}",
        "fewer than at 2 fps": f"{totals.compression_full:,.0f}\N{MULTIPLICATION SIGN}",
    }
