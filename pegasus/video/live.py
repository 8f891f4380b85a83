"""Read a live source as frames that never fall far behind it."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import av
from av.video.reformatter import VideoReformatter

from pegasus.errors import VideoError
from pegasus.video.decode import BROKEN_DATA_ERRORS, to_picture
from pegasus.video.live_inputs import LiveInput
from pegasus.video.picture import Frame, Picture
from pegasus.video.reader import choose_stream, rotated

LATE_S = 0.5  # a frame later than this is passed over, if another is waiting
LOST_S = 2.0  # later than this, even decoding is given up until the next keyframe
LONGEST_WAIT_FOR_KEYFRAME_S = 15.0
HEARTBEAT_S = 0.15  # a source that sends nothing is still showing its last picture
READ_AHEAD_PACKETS, MAX_QUEUE_BYTES = 60, 256 << 20
JUMP_S = 30.0  # timestamps that leap further than this have been reset
RECONNECT_S, RETRY_S = 30.0, 0.25
NOTICE_EVERY_S = 5.0


@dataclass(frozen=True)
class _Waiting:
    packet: av.Packet
    codec: av.VideoCodecContext
    zero_s: float  # the stream's time at a timestamp of zero
    due_s: float  # when it arrived, or if it came early, when it is to be shown


class LiveVideo:
    """Iterating yields frames, timed from the first. `notice` is told of dropped frames and lost connections.

    A file plays at its own pace, times `speed`. A pipe that runs ahead of the clock is read as fast as it is taken.
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        notice: Callable[[str], None],
        *,
        speed: float = 1.0,
        reconnect_s: float = RECONNECT_S,
    ) -> None:
        self.input = LiveInput.named(source)
        self.time_s, self.dropped_frames = 0.0, 0
        self.damage: str | None = None
        self._notice, self._speed, self._reconnect_s = notice, speed, reconnect_s
        self._changed = threading.Condition()
        self._queue: deque[_Waiting] = deque()
        self._ended = self._stopped = False
        self._error: BaseException | None = None
        self._started_s: float | None = None
        self._skip_until_s = self._noticed_s = -float("inf")
        self._slip = 0.0, 0.0  # a connection's `zero_s`, and how far its timestamps have fallen behind
        self._size: tuple[int, int] | None = None

    def stop(self) -> None:
        """End the frames. It may be called from a signal handler."""
        self._stopped = True

    def __iter__(self) -> Iterator[Frame]:
        threading.Thread(target=self._read, args=(self.input.open(),), name="pegasus-live", daemon=True).start()
        reformatter, shown, shown_at_s = VideoReformatter(), None, 0.0
        try:
            while not self._stopped and not (self._ended and not self._queue):
                waiting = self._take()
                if waiting is None and shown and self.input.kind != "file":
                    self.time_s, shown_at_s = self.time_s + self._clock_s() - shown_at_s, self._clock_s()
                    yield Frame(self.time_s, shown)
                for frame in self._decode(waiting) if waiting else ():
                    assert waiting
                    if shown and self._queue and self._late_s(waiting) > LATE_S:
                        self._drop(1)
                        continue
                    if shown and self.input.kind == "file" and frame.time is not None:
                        yield from self._showing(shown, waiting.zero_s + frame.time)
                    shown, shown_at_s = self._upright(frame, reformatter), self._clock_s()
                    self._advance(waiting, frame.time)
                    yield Frame(self.time_s, shown)
        finally:
            self.stop()
        if self._error:
            raise self._error
        if shown is None and self._ended:
            raise VideoError(f"{self.input.name}: no frame could be decoded")

    def _showing(self, shown: Picture, until_s: float) -> Iterator[Frame]:
        """Heartbeats until a file's next frame is due. They never pass it, so the file keeps its own times."""
        while not self._stopped and (early_s := (until_s - self._clock_s()) / self._speed) > 0:
            time.sleep(min(early_s, HEARTBEAT_S))
            if self.time_s < (now_s := self._clock_s()) < until_s:
                self.time_s = now_s
                yield Frame(now_s, shown)

    def _advance(self, waiting: _Waiting, stamp_s: float | None) -> None:
        """A source that stalled may carry on from where it was, while the heartbeats have moved on."""
        slip_s = self._slip[1] if self._slip[0] == waiting.zero_s else 0.0
        time_s = waiting.due_s if stamp_s is None else waiting.zero_s + slip_s + stamp_s
        if self.time_s - time_s > LATE_S:
            self._slip = waiting.zero_s, slip_s + self.time_s - time_s
        self.time_s = max(self.time_s, time_s)

    def _clock_s(self) -> float:
        return (time.monotonic() - self._started_s) * self._speed if self._started_s else 0.0

    def _late_s(self, waiting: _Waiting) -> float:
        return (self._clock_s() - waiting.due_s) / self._speed

    def _take(self) -> _Waiting | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._ended, HEARTBEAT_S)
            self._changed.notify()
            return self._queue.popleft() if self._queue else None

    def _decode(self, waiting: _Waiting) -> list[av.VideoFrame]:
        if self._late_s(waiting) > LOST_S and self._queue:
            self._skip_until_s = time.monotonic() + LONGEST_WAIT_FOR_KEYFRAME_S
        elif waiting.packet.is_keyframe:
            self._skip_until_s = -float("inf")
        if waiting.packet.size and self._size and time.monotonic() < self._skip_until_s:
            self._drop(1)
            return []
        try:
            return waiting.codec.decode(waiting.packet)
        except BROKEN_DATA_ERRORS:
            self.damage = self.damage or f"damaged data near {self.time_s:.1f} s"
            return []

    def _upright(self, frame: av.VideoFrame, reformatter: VideoReformatter) -> Picture:
        picture = to_picture(frame, reformatter)
        if self._size is None:
            self._size, self._turns = picture.box[2:], round(frame.rotation / 90) % 4
        return rotated(picture.resized(*self._size), self._turns)

    def _drop(self, frames: int) -> None:
        self.dropped_frames += frames
        if time.monotonic() - self._noticed_s > NOTICE_EVERY_S:
            self._noticed_s = time.monotonic()
            self._notice(
                f"{self.input.name}: falling behind at {self.time_s:.1f} s; {self.dropped_frames} frames dropped"
            )

    def _read(self, first: av.container.InputContainer) -> None:
        container: av.container.InputContainer | None = first
        try:
            while container:
                # The container is left open: the packets in the queue still need its decoder.
                endless = self.input.kind == "stream" and not container.duration
                cause = self._demux(container)
                if cause and not endless:
                    raise VideoError(f"{self.input.name}: cannot be read past {self.time_s:.1f} s: {cause}")
                container = self._reconnect() if endless and not self._stopped else None
        except BaseException as error:
            self._error = error
        with self._changed:
            self._ended = True
            self._changed.notify()

    def _demux(self, container: av.container.InputContainer) -> str | None:
        """Queue one connection's packets, and say what ended it if that was an error."""
        stream, zero_s, last_s = choose_stream(container, self.input.name), 0.0, None
        try:
            for packet in container.demux(stream):
                self._started_s = self._started_s or time.monotonic()
                stamp_s = last_s if packet.pts is None else float(packet.pts * (packet.time_base or 0))
                reset = (
                    last_s is not None
                    and stamp_s is not None
                    and not -1 < stamp_s - last_s < (JUMP_S if self.input.kind != "file" else float("inf"))
                )
                if stamp_s is not None and (last_s is None or reset):
                    zero_s = (max(self._clock_s(), self.time_s) if self._size else 0.0) - stamp_s
                last_s, shown_s = stamp_s, zero_s + (stamp_s or 0.0)
                self._put(
                    _Waiting(
                        packet,
                        stream.codec_context,
                        zero_s,
                        shown_s if self.input.kind == "file" else max(shown_s, self._clock_s()),
                    )
                )
                if self._stopped:
                    break
        except av.FFmpegError as error:
            return error.strerror
        return None

    def _put(self, waiting: _Waiting) -> None:
        with self._changed:
            # Only what is early is held back. Holding back the rest would hide the lag in a socket.
            while (
                not self._stopped
                and self._late_s(waiting) < -LATE_S
                and (len(self._queue) >= READ_AHEAD_PACKETS or self._is_full())
            ):
                self._changed.wait(HEARTBEAT_S)
            if self._is_full():
                self.dropped_frames += len(self._queue)
                self._queue.clear()
                self._skip_until_s = time.monotonic() + LONGEST_WAIT_FOR_KEYFRAME_S
            self._queue.append(waiting)
            self._changed.notify()

    def _is_full(self) -> bool:
        return (
            len(self._queue) > 100 * READ_AHEAD_PACKETS
            or sum(each.packet.size for each in self._queue) > MAX_QUEUE_BYTES
        )

    def _reconnect(self) -> av.container.InputContainer | None:
        self._notice(
            f"{self.input.name}: the stream dropped at {self.time_s:.1f} s; trying again for {self._reconnect_s:g} s"
        )
        deadline_s = time.monotonic() + self._reconnect_s
        while time.monotonic() < deadline_s and not self._stopped:
            time.sleep(RETRY_S)
            try:
                container = self.input.open()
            except VideoError:
                continue
            self._notice(f"{self.input.name}: the stream is back")
            return container
        return None
