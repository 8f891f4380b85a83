"""Draw the manual's plots (needs matplotlib): python benchmarks/plots.py FIDELITY_JSON [INPUT_SIZES_JSONL]

The files are the output of `pegasus eval fidelity --json` and of benchmarks/input_sizes.py.
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"


def plot(name: str, rows: list[dict[str, float]], x: tuple[str, str], ys: dict[str, str], label: str) -> None:
    figure, panels = plt.subplots(1, len(ys), figsize=(9, 3), layout="constrained")
    for panel, (key, title) in zip(panels, ys.items(), strict=True):
        panel.plot([row[x[0]] for row in rows], [row[key] for row in rows], "o-")
        panel.set(xlabel=x[1], ylabel=title, xscale="log")
        panel.grid(alpha=0.3)
        for row in rows:
            panel.annotate(label.format(**row), (row[x[0]], row[key]), (4, -10), textcoords="offset points", size=8)
    figure.savefig(DOCS / name, dpi=90)


def main(fidelity: str, sizes: str | None = None) -> None:
    budgets = json.loads(Path(fidelity).read_text())["budgets"]
    budgets = [row | {"mb": row["bytes_per_hour"] / 1e6} for row in budgets]
    ys = {"retrieval_top1": "retrieval, top-1", "mb": "MB of tokens an hour"}
    plot("budget.png", budgets, ("budget_per_hour", "token budget an hour"), ys, "{share_of_full:.0%}")
    if sizes is None:
        return
    rows = [json.loads(line) for line in Path(sizes).read_text().splitlines()]
    rows = [row | {"speed": 1000 / row["core_ms_per_event"]} for row in rows]
    ys = {"retrieval_top1_degraded": "retrieval, CRF 32 gallery", "action_probe": "action probe"}
    plot("input-sizes.png", rows, ("speed", "events a second, one core"), ys, "{cell_px} px")


if __name__ == "__main__":
    main(*sys.argv[1:])
