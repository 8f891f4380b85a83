"""Where training puts its weights, and what it keeps beside them so that it can resume."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pegasus.errors import ModelError, UsageError


def check_target(out: Path, overwrite: bool, find: Callable[[Path], object], what: str) -> None:
    """Only weights of the same kind, which `find` accepts, are ever replaced."""
    if not out.exists():
        return
    try:
        find(out)
    except ModelError as error:
        raise UsageError(f"{out}: something other than {what} is there; choose another output") from error
    if not overwrite:
        raise UsageError(f"{out}: it holds {what} already; pass --overwrite to replace it")


def work_folder(out: Path) -> Path:
    return out.with_name(f"{out.name}.work")


@contextmanager
def checkpoints_of(out: Path, digest: str) -> Iterator[Path]:
    """A folder that lasts until training has finished. `digest` names the data and the options."""
    checkpoints = work_folder(out) / f"checkpoints-{digest}"
    checkpoints.mkdir(parents=True, exist_ok=True)
    yield checkpoints
    shutil.rmtree(checkpoints)
    if not any(checkpoints.parent.iterdir()):
        checkpoints.parent.rmdir()
