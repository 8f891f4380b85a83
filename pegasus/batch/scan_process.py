"""Scan videos in a process of their own, so that a decoder that crashes or hangs costs one file."""

from __future__ import annotations

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from pegasus.batch.scan import Message, Scanned, ScanRequest
from pegasus.boundaries.natural.sampling import Embed
from pegasus.errors import PegasusError, VideoError

MESSAGES_AHEAD = 16
# Unlike multiprocessing's spawn, this does not run the user's script again.
PROGRAM = "from pegasus.batch.scan import serve; serve()"


class ScanProcess:
    """It starts at once, and is used again for the next video unless a scan stopped part of the way."""

    def __init__(self) -> None:
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
        # In a session of its own, Ctrl-C reaches only the parent, which decides what to stop.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,
        )
        self._messages: queue.Queue[Message | PegasusError | np.ndarray | None] = queue.Queue(MESSAGES_AHEAD)
        threading.Thread(target=self._receive, name="pegasus-scan", daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def scan(self, request: ScanRequest, embed: Embed, stall_s: float) -> Iterator[Message]:
        self._send(request)
        message: Message | PegasusError | np.ndarray | None = None
        try:
            while not isinstance(message, Scanned):
                message = self._messages.get(timeout=stall_s)
                if message is None:
                    raise VideoError(f"{request.video}: the decoder crashed (exit status {self._process.wait()})")
                if isinstance(message, PegasusError):
                    raise message
                if isinstance(message, np.ndarray):
                    self._send(embed(message))
                else:
                    yield message
        except queue.Empty:
            raise VideoError(f"{request.video}: the decoder hung: no progress for {stall_s:g} s") from None
        finally:
            if not isinstance(message, Scanned | PegasusError):
                self.close()

    def _send(self, value: ScanRequest | np.ndarray) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # its death is reported when its next message is due
            pickle.dump(value, self._process.stdin)
            self._process.stdin.flush()

    def kill(self) -> None:
        """End a scan from another thread."""
        self._process.kill()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            assert self._process.stdin
            self._process.stdin.close()
        with suppress(queue.Empty):
            while True:
                self._messages.get_nowait()

    def _receive(self) -> None:
        assert self._process.stdout
        with self._process.stdout as replies, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._messages.put(pickle.load(replies))
        self._messages.put(None)
