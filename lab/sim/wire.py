"""One direction of a simulated link: a rate, a delay, two priorities, and loss."""

from collections import deque
from collections.abc import Callable
from random import Random

from mrclab.lab.sim.clock import Clock
from mrclab.topo.frames import is_high_priority


class Wire:
    __slots__ = (
        "_byte_time", "_clock", "_delay", "_deliver", "_free_at", "_high", "_low", "_rng", "loss",
        "taps",
    )  # fmt: skip

    def __init__(
        self, clock: Clock, rng: Random, rate: float, delay: float, deliver: Callable[[bytes], None]
    ) -> None:
        self._clock = clock
        self._rng = rng
        self._byte_time = 8 / rate
        self._delay = delay
        self._deliver = deliver
        self._free_at = 0.0
        # Most wires of a large fabric never queue, and two deques each would cost a kilobyte.
        self._high: deque[bytes] | None = None
        self._low: deque[bytes] | None = None
        self.loss = 0.0
        self.taps: tuple[Callable[[bytes], None], ...] = ()

    def send(self, frame: bytes) -> None:
        if self.loss and self._rng.random() < self.loss:
            return
        waiting = bool(self._high or self._low)
        if not waiting and self._free_at <= self._clock.now:
            return self._serialise(frame)
        if self._high is None or self._low is None:
            self._high, self._low = deque(), deque()
        (self._high if is_high_priority(frame) else self._low).append(frame)
        if not waiting:
            self._clock.at(self._free_at, self._send_next)

    def _send_next(self, _: None) -> None:
        if queue := self._high or self._low:
            self._serialise(queue.popleft())
        if self._high or self._low:
            self._clock.at(self._free_at, self._send_next)

    def _serialise(self, frame: bytes) -> None:
        self._free_at = self._clock.now + len(frame) * self._byte_time
        self._clock.at(self._free_at + self._delay, self._deliver, frame)
        for tap in self.taps:
            tap(frame)
