"""How many cores this process may use."""

import os


def usable_cores() -> int:
    # A scheduler such as Slurm grants fewer cores than the machine has; only Linux can say so.
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
