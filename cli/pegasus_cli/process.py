"""The `pegasus` command as a whole process."""

import atexit
import os
import sys

from pegasus_cli.main import main


def run() -> None:
    """Python takes over a second to free torch's objects one by one, so the process ends just before that."""
    status = 1

    @atexit.register  # the first to be registered runs last, once threads have ended and all else has tidied up
    def leave() -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)

    try:
        main()
    except SystemExit as ending:
        status = int(ending.code or 0)
        raise
