"""Draw one of the manual's plots (needs matplotlib): python benchmarks/plots.py NAME FILE...

For `budget` the file is the output of `pegasus eval fidelity --json`, and for `input-sizes` that of
benchmarks/input_sizes.py. `confidence` takes `pegasus eval idm --json` for each set of recordings, named for it.
`pruning` takes `pegasus eval pruning --curve N --json`.
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"


def plot(rows: list[dict[str, float]], x: tuple[str, str], ys: dict[str, str], label: str) -> None:
    _, panels = plt.subplots(1, len(ys), figsize=(9, 3), layout="constrained")
    for panel, (key, title) in zip(panels, ys.items(), strict=True):
        panel.plot([row[x[0]] for row in rows], [row[key] for row in rows], "o-")
        panel.set(xlabel=x[1], ylabel=title, xscale="log")
        panel.grid(alpha=0.3)
        for row in rows:
            panel.annotate(label.format(**row), (row[x[0]], row[key]), (4, -10), textcoords="offset points", size=8)


def budget(file: Path) -> None:
    rows = [row | {"mb": row["bytes_per_hour"] / 1e6} for row in json.loads(file.read_text())["budgets"]]
    ys = {"retrieval_top1": "retrieval, top-1", "mb": "MB of tokens an hour"}
    plot(rows, ("budget_per_hour", "token budget an hour"), ys, "{share_of_full:.0%}")


def input_sizes(file: Path) -> None:
    rows = [row | {"speed": 1000 / row["core_ms_per_event"]} for row in map(json.loads, file.read_text().splitlines())]
    ys = {"retrieval_top1_degraded": "retrieval, CRF 32 gallery", "action_probe": "action probe"}
    plot(rows, ("speed", "events a second, one core"), ys, "{cell_px} px")


def confidence(*files: Path) -> None:
    _, panels = plt.subplots(1, 2, figsize=(9, 3), layout="constrained")
    for panel, (key, title) in zip(panels, {"precision": "precision", "kept": "share kept"}.items(), strict=True):
        for file in files:
            rows = json.loads(file.read_text())["by_confidence"]
            panel.plot(list(map(float, rows)), [row[key] for row in rows.values()], "o-", label=file.stem)
        panel.set(xlabel="least confidence", ylabel=title)
        panel.grid(alpha=0.3)
    panels[1].legend()


def pruning(file: Path) -> None:
    rows = json.loads(file.read_text())["curve"]
    _, panel = plt.subplots(figsize=(6.5, 3.2), layout="constrained")
    for method in dict.fromkeys(row["method"] for row in rows):
        own = [row for row in rows if row["method"] == method]
        panel.plot([row["speedup"] for row in own], [row["score"] for row in own], "o-", label=method)
        for row in own:
            panel.annotate(
                f"{row['keep']:g}", (row["speedup"], row["score"]), (4, 3), textcoords="offset points", size=7
            )
    panel.set(xlabel="speed of a step, against dense", ylabel="success", ylim=(-0.05, 1.1))
    panel.grid(alpha=0.3)
    panel.legend()


if __name__ == "__main__":
    name, *files = sys.argv[1:]
    {"budget": budget, "input-sizes": input_sizes, "confidence": confidence, "pruning": pruning}[name](
        *map(Path, files)
    )
    plt.savefig(DOCS / f"{name}.png", dpi=90)
