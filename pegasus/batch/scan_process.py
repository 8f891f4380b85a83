"""Scan videos in a process of their own, so that a decoder that crashes or hangs costs one file."""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum, auto
from typing import Any

import cv2
import numpy as np

from pegasus.boundaries.natural.sampling import Embed
from pegasus.errors import PegasusError, VideoError

MESSAGES_AHEAD = 16
# Unlike multiprocessing's spawn, this does not run the user's script again.
PROGRAM = "from pegasus.batch.scan_process import serve; serve()"


class _End(Enum):
    OF_WORK = auto()
    OF_PROCESS = auto()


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
        self._messages: queue.Queue[Any] = queue.Queue(MESSAGES_AHEAD)
        threading.Thread(target=self._receive, name="pegasus-scan", daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def run[T](
        self,
        work: Callable[[Embed], Iterator[T]],
        video: object,
        embed: Embed | None = None,
        stall_s: float | None = None,
    ) -> Iterator[T]:
        """Start `work` on a video, and give what it yields. It is handed a way to call this process's `embed`."""
        self._send((work, str(video)))
        return self._replies(video, embed, stall_s)

    def _replies(self, video: object, embed: Embed | None, stall_s: float | None) -> Iterator[Any]:
        message = None
        try:
            while (message := self._messages.get(timeout=stall_s)) is not _End.OF_WORK:
                if message is _End.OF_PROCESS:
                    raise VideoError(f"{video}: the decoder crashed (exit status {self._process.wait()})")
                if isinstance(message, PegasusError):
                    raise message
                if embed and isinstance(message, np.ndarray):
                    self._send(embed(message))
                else:
                    yield message
        except queue.Empty:
            raise VideoError(f"{video}: the decoder hung: no progress for {stall_s:g} s") from None
        finally:
            if message is not _End.OF_WORK and not isinstance(message, PegasusError):
                self.close()

    def _send(self, value: object) -> None:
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
        self._messages.put(_End.OF_PROCESS)


def serve() -> None:
    """The child's side. The pipes lead only to the process that started this one."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    cv2.setNumThreads(1)
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_receive_requests, args=(requests,), daemon=True).start()

    def send(message: object) -> None:
        try:
            pickle.dump(message, replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()
        except BrokenPipeError:
            os._exit(0)

    def embed(image: np.ndarray) -> np.ndarray:
        """The parent has the model."""
        send(image)
        return requests.get()

    while True:
        work, video = requests.get()
        try:
            for message in work(embed):
                send(message)
            send(_End.OF_WORK)
        except PegasusError as error:
            send(error)
        except Exception as error:
            send(VideoError(f"{video}: {type(error).__name__}: {error}"))


def _receive_requests(requests: queue.SimpleQueue[Any]) -> None:
    """Also ends the process when its parent has gone, even in the middle of a hung decoder."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)
