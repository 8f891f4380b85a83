"""From folders of recordings and logs to an inverse-dynamics dataset."""

import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from pegasus.actions.labeller import Labeller, LabelOptions, TextPolicy
from pegasus.actions.labels import Header
from pegasus.actions.serving import REPORT_NAME, folder_splits
from pegasus.batch.report import Report, write_run_file
from pegasus.batch.run import encode_many
from pegasus.batch.worker import failure
from pegasus.errors import PegasusError
from pegasus.locations import Where, locate
from pegasus.store.format import SUFFIX
from pegasus.store.index import find_stores


@dataclass(frozen=True)
class DatasetReport:
    rows: list[dict[str, Any]]  # one for each recording that has a store: its split, its fit and its counts
    run: Report  # a recording that was left out is among its problems
    text: TextPolicy

    def __str__(self) -> str:
        statuses = [row["status"] for row in self.rows]
        kinds = ", ".join(f"{statuses.count(status):,} {status}" for status in ("labelled", "unlabelled", "left out"))
        names = ("events", "events_with_actions", "actions", "actions_without_event", "texts_masked")
        sums = ", ".join(f"{sum(row[name] for row in self.rows):,} {name.replace('_', ' ')}" for name in names)
        failed = len(self.run.outcomes) - len(self.rows)
        return f"{kinds}{f', {failed:,} failed' if failed else ''}: {sums}"


def build_dataset(
    inputs: Where | Iterable[Where],
    out: Where,
    *,
    options: LabelOptions | None = None,
    shard: tuple[int, int] = (0, 1),
    progress: bool = False,
    **encoding: Any,
) -> DatasetReport:
    """Encode what `out` lacks, with the keywords of `encode_many`, and write each store's labels beside it."""
    started_s, folder, labeller = time.monotonic(), locate(out), Labeller(options or LabelOptions())
    run = encode_many(inputs, out, shard=shard, progress=progress, **encoding)
    run.outcomes.sort(key=lambda outcome: outcome.job.name)
    headers: dict[str, Header] = {}
    for index, outcome in enumerate(tqdm(run.outcomes, "labels", leave=False, disable=None if progress else True)):
        if outcome.record:
            try:
                header = headers[outcome.job.name] = labeller.label(outcome.job)
                error = header.cause
            except (PegasusError, OSError) as raised:
                error = failure(outcome.job, raised).error
            run.outcomes[index] = replace(outcome, status="skipped", error=error)
            if error and progress:
                tqdm.write(error, sys.stderr)
    rows = _rows(folder, headers)
    run.save_failures(folder, shard)
    write_run_file(folder, REPORT_NAME, shard, [{name: row[name] for name in row if name != "cause"} for row in rows])
    run.elapsed_s = time.monotonic() - started_s
    return DatasetReport(rows, run, labeller.text)


def _rows(folder: Path, headers: dict[str, Header]) -> list[dict[str, Any]]:
    splits = folder_splits(folder, find_stores(folder)[1]) if headers else {}
    shown = ("status", "cause", "predicted", "recorder", "offset_s", "rate", "log_origin_s", "confidence", "task")
    return [
        {"video": name.removesuffix(SUFFIX), "split": splits.get(name)}
        | {key: getattr(header, key) for key in shown}
        | header.counts
        for name, header in headers.items()
    ]
