"""Choose idle keyframes, although a detector reports an event only some time after it began."""

import math
from collections import deque
from collections.abc import Iterator

from pegasus.video.picture import Frame, Picture

HOLD_S = 12.0  # longer than a detector takes to report a piece of an event
# A detector learns nothing while a variable-rate video shows one frame, so a long gap counts for no more than this.
LONGEST_COUNTED_GAP_S = 1.0
MAX_GAP_S = 86_400


class IdleKeyframes:
    """Keyframes fall on whole seconds. The pictures shown at such times are held until it is known which are idle."""

    def __init__(self, first: Frame, every_s: float) -> None:
        self._every_s = every_s
        self._shown = first
        self._clock_s = 0.0
        self._held: deque[tuple[float, float, Picture]] = deque()  # the clock, when it left the screen, the picture
        self.restart(first.time_s)

    def restart(self, time_s: float) -> None:
        """Count idle time from here."""
        self._due_s = math.ceil(time_s + self._every_s)

    def show(self, frame: Frame) -> None:
        shown, self._shown = self._shown, frame
        gap_s = frame.time_s - shown.time_s
        if not 0 <= gap_s <= MAX_GAP_S:
            raise ValueError(
                f"time went from {shown.time_s} s to {frame.time_s} s; it must advance by 0 to {MAX_GAP_S} s"
            )
        self._clock_s += min(gap_s, LONGEST_COUNTED_GAP_S)
        if max(math.ceil(shown.time_s), self._due_s) < frame.time_s:
            self._held.append((self._clock_s, frame.time_s, shown.picture))

    def confirmed(self) -> Iterator[Frame]:
        """The keyframes so old that no event can still turn out to precede them."""
        return self.before(math.inf, self._clock_s - HOLD_S)

    def before(self, time_s: float, clock_s: float = math.inf) -> Iterator[Frame]:
        while self._held and self._held[0][0] <= clock_s:
            _, until_s, picture = self._held[0]
            while self._due_s < min(until_s, time_s):
                yield Frame(float(self._due_s), picture)
                self.restart(self._due_s)
            if until_s > time_s:
                return
            self._held.popleft()
