"""Time a whole process."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

PEGASUS = str(Path(sys.executable).with_name("pegasus"))


@dataclass(frozen=True)
class Run:
    wall_s: float
    peak_mb: float  # of the largest process


def timed(*command: str | Path) -> Run:
    started_s = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"failed: {' '.join(map(str, command))}")
    return Run(time.perf_counter() - started_s, usage.ru_maxrss / 1024)
