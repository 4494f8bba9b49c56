"""Jobs that go in synchronous steps: all-reduce around a ring, and all-to-all."""

import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from random import Random

from mrclab.host_agent.channel import Chunk
from mrclab.host_agent.jobs import Job, JobSpec
from mrclab.host_agent.timers import NEVER
from mrclab.host_agent.transport import Transport

ELEMENT_SIZE = 4
_KEPT_STEPS = 100_000

Waits = Iterator[None]
"""A program that yields whenever it has to wait; it is resumed when anything happens."""


class Stepped(Job, ABC):
    def __init__(self, transport: Transport, spec: JobSpec, clock: Callable[[], float]) -> None:
        super().__init__(transport, spec, clock)
        self._program = self._steps()

    @abstractmethod
    def _exchange(self, step: int) -> Waits: ...

    def _steps(self) -> Waits:
        for step in itertools.count() if self.spec.steps is None else range(self.spec.steps):
            if self.spec.compute:
                self.deadline = self._clock() + self.spec.compute
                while self.deadline != NEVER:
                    yield
            yield from self._exchange(step)
            if len(self._step_ends) < _KEPT_STEPS:
                self._step_ends.append(self._clock())
        self._running = False
        self._check_finished()

    def _run(self) -> None:
        if self._running:
            next(self._program, None)

    def on_timer(self) -> None:
        super().on_timer()
        self._run()


class AllToAll(Stepped):
    """Each step, a host sends every other one its share, and waits for theirs."""

    def _exchange(self, step: int) -> Waits:
        share = max(1, (self.spec.size or 0) // len(self.outboxes))
        for peer, outbox in self.outboxes.items():
            outbox.stream(self._test_data(peer, step * share, share))
        while min(self._received.values()) < (step + 1) * share:
            yield

    def _on_chunk(self, source: int, offset: int, chunk: Chunk) -> None:
        super()._on_chunk(source, offset, chunk)
        self._run()


@functools.lru_cache(maxsize=64)
def _elements(count: int, segment: int) -> int:
    """A vector of random bytes, one in each 32-bit element, held as one long integer.

    The elements stay far below 2^32, so adding two such integers adds them element by element.
    """
    vector = bytearray(count * ELEMENT_SIZE)
    vector[::ELEMENT_SIZE] = Random(segment).randbytes(count)
    return int.from_bytes(vector, "little")


class AllReduce(Stepped):
    """Reduce-scatter and then all-gather around the ring. Every host checks every sum."""

    def __init__(self, transport: Transport, spec: JobSpec, clock: Callable[[], float]) -> None:
        super().__init__(transport, spec, clock)
        self._arrived = bytearray()
        self._ranks = len(spec.flows)
        self._rank = spec.hosts.index(self.host)
        self._count = max(1, (spec.size or 0) // ELEMENT_SIZE // self._ranks)

    def _exchange(self, step: int) -> Waits:
        ranks, size = self._ranks, self._count * ELEMENT_SIZE
        weights = [1 + (rank + step * step) % 251 for rank in range(ranks)]
        (outbox,) = self.outboxes.values()
        value = _elements(self._count, self._rank) * weights[self._rank]
        for turn in range(1, 2 * ranks - 1):
            outbox.send(value.to_bytes(size + 1, "little")[:size])  # wrong data could overflow
            while len(self._arrived) < size:
                yield
            value = int.from_bytes(self._arrived[:size], "little")
            del self._arrived[:size]
            elements = _elements(self._count, (self._rank - turn) % ranks)
            if turn < ranks:
                value += elements * weights[self._rank]
            if turn >= ranks - 1:
                self._wrong += value != elements * sum(weights)

    def _on_chunk(self, source: int, offset: int, chunk: Chunk) -> None:
        self._arrived += chunk
        self._run()
