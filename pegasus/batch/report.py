"""What a run did, and the files in which it leaves that."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pegasus.batch.jobs import Outcome
from pegasus.locations import is_local, list_folder
from pegasus.store.index import OWN_FOLDER, current_rows, index_row, latest_rows, read_fragments, write_fragment
from pegasus.store.totals import Totals, span


@dataclass
class Report:
    outcomes: list[Outcome] = field(default_factory=list)
    elapsed_s: float = 0.0
    failures_file: Path | None = None

    @property
    def problems(self) -> list[Outcome]:
        """The videos that failed or are partial."""
        return [outcome for outcome in self.outcomes if outcome.problem]

    def totals(self, *statuses: str) -> Totals:
        records = [outcome.record for outcome in self.outcomes if outcome.record and outcome.status in statuses]
        counts = (
            sum(getattr(each.counts, name) for each in records) for name in ("events", "tokens_full", "tokens_compact")
        )
        return Totals(len(records), sum(record.duration_s for record in records), *counts)

    def __str__(self) -> str:
        encoded, done = self.totals("encoded"), self.totals("encoded", "skipped")
        failed = len(self.outcomes) - done.recordings
        others = {
            "already done": done.recordings - encoded.recordings,
            "partial": len(self.problems) - failed,
            "failed": failed,
        }
        line = ", ".join(
            [f"{encoded.recordings:,} encoded", *(f"{count:,} {name}" for name, count in others.items() if count)]
        )
        line += f": {done}" if done.recordings else ""
        speed = f", {encoded.duration_s / self.elapsed_s:,.1f}x real time" if encoded.recordings else ""
        return f"{line}; took {span(self.elapsed_s)}{speed}"

    def save(self, out: Path, shard: tuple[int, int]) -> None:
        """Add the stores that the index lacks to it, and replace this shard's list of failures."""
        done = [(outcome.job.name, outcome.record, outcome.status) for outcome in self.outcomes if outcome.record]
        rows = current_rows(out, [name for name, _, _ in done], latest_rows(read_fragments(out)))
        missing = [each for each, row in zip(done, rows, strict=True) if row is None or each[2] == "encoded"]
        write_fragment(out, (index_row(out, name, record) for name, record, _ in missing))
        self.save_failures(out, shard)

    def save_failures(self, out: Path, shard: tuple[int, int]) -> None:
        lines = [
            {"video": str(each.job.video), "status": "failed" if each.error else "partial", "cause": each.problem}
            for each in self.problems
        ]
        self.failures_file = write_run_file(out, "failures", shard, lines)


def failure_lines(out: Path) -> list[str]:
    """Of the latest run of every shard."""
    folder = out / OWN_FOLDER
    names = [name for name, _ in list_folder(folder) if name.startswith("failures")] if folder.is_dir() else []
    return [line for name in sorted(names) for line in (folder / name).read_text().splitlines()]


def write_run_file(out: Path, name: str, shard: tuple[int, int], rows: list[dict[str, Any]]) -> Path | None:
    """Replace this shard's file of JSON lines, or remove it if there are none."""
    file = out / OWN_FOLDER / (f"{name}.jsonl" if shard[1] == 1 else f"{name}-{shard[0]}-of-{shard[1]}.jsonl")
    if not rows:
        file.unlink(missing_ok=True)
        return None
    if is_local(out):
        file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file
