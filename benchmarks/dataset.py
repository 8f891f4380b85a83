"""Alignment, kept text and speed of `pegasus dataset`: python benchmarks/dataset.py RECORDINGS STORES

RECORDINGS has exact plain logs, and STORES is where they are or will be encoded; its labels are overwritten.
"""

import random
import sys
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from timing import PEGASUS, timed

import pegasus
from pegasus.actions.alignment import MIN_CONFIDENCE, align
from pegasus.actions.readers import find_log

TOLERANCE_S = 0.07


def alignment(recordings: list[tuple[Path, pegasus.Recording]]) -> None:
    rng, logs = (
        random.Random(0),
        [log.read(store.size, Path()) for video, store in recordings if (log := find_log(video))],
    )
    offset_errors_s, worst_errors_s, accepted, swaps_accepted = [], [], 0, 0
    for index, (log, (_, store)) in enumerate(zip(logs, recordings, strict=True)):
        for offset_s, rate in ((rng.uniform(-3, 3), 1.0), (rng.uniform(-3, 3), rng.uniform(0.9, 1.1))):
            moved = [
                msgspec.structs.replace(
                    each, time_s=(each.time_s - offset_s) / rate, end_s=(each.end_s - offset_s) / rate
                )
                for each in log.actions
            ]
            fit = align(replace(log, actions=moved), store.events, store.size, store.duration_s)
            accepted += fit.confidence >= MIN_CONFIDENCE
            offset_errors_s.append(abs(fit.offset_s - offset_s))
            worst_errors_s.append(
                max(abs(fit.video_s((time_s - offset_s) / rate) - time_s) for time_s in (0, store.duration_s))
            )
        swaps_accepted += (
            align(logs[index - 1], store.events, store.size, store.duration_s).confidence >= MIN_CONFIDENCE
        )
    print(f"accepted: {accepted} of {2 * len(logs)} shifted or stretched logs, {swaps_accepted} of {len(logs)} swapped")
    for name, errors_s in (("offset", offset_errors_s), ("either end", worst_errors_s)):
        within = np.count_nonzero(np.array(errors_s) <= TOLERANCE_S)
        print(f"  {name}: {within} within {TOLERANCE_S} s, median {np.median(errors_s):.3f}, worst {max(errors_s):.3f}")


def typed_text(store: pegasus.Recording) -> list[str | None]:
    entries = pegasus.read_trajectory(store.path)
    return [action.text for entry in entries for action in entry.actions if action.type == "type"]


def main(folder: str, out: str, *options: str) -> None:
    """`options` are passed on to the command."""
    command = PEGASUS, "dataset", folder, "-o", out, *options, "--text"
    timed(*command, "all")
    recordings = [
        (video, pegasus.load(Path(out, f"{video.name}.zarr"))) for video in sorted(Path(folder).glob("*.mp4"))
    ]
    typed = [text or "" for _, store in recordings for text in typed_text(store)]
    duration_s = sum(store.duration_s for _, store in recordings)
    for policy in ("none", "seen"):
        print(f"--text {policy}: {duration_s / timed(*command, policy).wall_s:.0f} times real time")
    kept = [text for _, store in recordings for text in typed_text(store) if text]
    print(f"kept {len(kept)} of {len(typed)} runs, {sum(map(len, kept))} of {sum(map(len, typed))} characters")
    alignment(recordings)


if __name__ == "__main__":
    main(*sys.argv[1:])
