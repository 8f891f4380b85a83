"""Work that must not hold up detection."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


class Background:
    """Runs tasks in order on one thread. A task's error is raised by a later call."""

    def __init__(self, name: str, backlog: int) -> None:
        self._thread, self._backlog = ThreadPoolExecutor(1, name), backlog
        self._tasks: deque[Future[None]] = deque()

    @property
    def busy(self) -> bool:
        while self._tasks and self._tasks[0].done():
            self._tasks.popleft().result()
        return bool(self._tasks)

    def add(self, task: Callable[[], None]) -> None:
        """It waits only once the backlog is full, which makes a live source drop frames instead of piling them up."""
        if self.busy and len(self._tasks) >= self._backlog:
            self._tasks.popleft().result()
        self._tasks.append(self._thread.submit(task))

    def finish(self) -> None:
        try:
            while self._tasks:
                self._tasks.popleft().result()
        finally:
            self._thread.shutdown(wait=False, cancel_futures=True)
