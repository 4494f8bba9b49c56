"""A lab's time, real or virtual: reading it, and letting it pass."""

import math
from collections.abc import Callable

from mrclab.common.errors import BadInput, Failed
from mrclab.common.units import Span, parse_span
from mrclab.lab.backend import Backend
from mrclab.topo.sizing import Sizing

Time = float | str | Span
"""Seconds, or text such as `200ms`, `300 frames` or `20 rtt`."""


class LabClock:
    """The part of a `Lab` that its hosts, links, switches and jobs wait with."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._after_each_step: list[Callable[[], None]] = []
        self.sizing = Sizing.of(backend.info.fabric)
        """The frame time, base RTT and queue size that follow from the fabric's settings."""

    @property
    def now(self) -> float:
        """Seconds since the lab started."""
        return self._backend.now()

    def seconds(self, time: Time) -> float:
        """A time such as `20 rtt` in seconds, on this lab's fabric."""
        span = parse_span(time) if isinstance(time, str) else time
        value = self.sizing.seconds(span) if isinstance(span, Span) else span
        if not 0 <= value < math.inf:
            raise BadInput(f"{time!r} is not a time", "give zero or more seconds")
        return value

    def sleep(self, time: Time) -> None:
        """Let this much of the lab's time pass."""
        self.sleep_until(self.now + self.seconds(time))

    def sleep_until(self, moment: float) -> None:
        """Let time pass until `now` has reached this moment."""
        while self.now < moment:
            self._step(moment)

    def wait_until(
        self, condition: Callable[[], object], timeout: Time | None = 60, what: str = "a condition"
    ) -> None:
        """Let time pass until the condition holds. Raises `Failed` after the timeout."""
        limit = math.inf if timeout is None else self.now + self.seconds(timeout)
        while not condition():
            if self.now >= limit:
                raise Failed(f"gave up waiting for {what}", "check `status`, or wait longer")
            self._step(limit)

    def _step(self, limit: float) -> None:
        self._backend.advance(limit)
        for action in self._after_each_step:
            action()
