"""Virtual time: a queue of things to do, run in order."""

import math
from collections.abc import Callable
from heapq import heappop, heappush
from typing import Any


class Clock:
    def __init__(self) -> None:
        self.now = 0.0
        self._queue: list[tuple[float, int, Callable[[Any], None], Any]] = []
        # Ties go in the order of scheduling, so that a run is the same in any process.
        self._scheduled = 0

    @property
    def next_event(self) -> float:
        return self._queue[0][0] if self._queue else math.inf

    def pending(self) -> list[Callable[[Any], None]]:
        """The actions that are yet to run, in no order."""
        return [action for _, _, action, _ in self._queue]

    def at(self, time: float, action: Callable[[Any], None], argument: Any = None) -> None:
        self._scheduled += 1
        heappush(self._queue, (time, self._scheduled, action, argument))

    def run_until(self, time: float) -> None:
        queue = self._queue
        while queue and queue[0][0] <= time:
            self.now, _, action, argument = heappop(queue)
            action(argument)
        self.now = time
