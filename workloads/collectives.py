"""Workloads that go in synchronous steps: all-reduce around a ring, and all-to-all."""

import functools
import itertools
import math
from abc import abstractmethod
from collections.abc import Iterator
from random import Random

from mrclab.workloads.streams import CheckedWorkload
from mrclab.workloads.workload import Chunk, Workload, send

ELEMENT_SIZE = 4
_MAX_RECORDED_STEPS = 100_000

Waits = Iterator[None]
"""A program that yields whenever it has to wait; it is resumed when anything happens."""


class Collective(Workload):
    _program: Waits = iter(())  # until it starts, which may be after its peers do

    @abstractmethod
    def _exchange(self, step: int) -> Waits: ...

    def _steps(self) -> Waits:
        for step in itertools.count() if self.spec.steps is None else range(self.spec.steps):
            if self.spec.compute:
                self.wake_at = self._clock() + self.spec.compute
                while self.wake_at != math.inf:
                    yield
            yield from self._exchange(step)
            if len(self.step_ends) < _MAX_RECORDED_STEPS:
                self.step_ends.append(self._clock())
        self.has_posted_all = True

    def _resume(self) -> None:
        if not self.has_posted_all:
            next(self._program, None)

    def start(self) -> None:
        super().start()
        self._program = self._steps()
        self._resume()

    def on_timer(self) -> None:
        super().on_timer()
        self._resume()

    def receive(self, source: int, chunk: Chunk) -> None:
        super().receive(source, chunk)
        self._resume()


class AllToAll(Collective, CheckedWorkload):
    """Each step, a host sends every other one its share, and waits for theirs."""

    def _exchange(self, step: int) -> Waits:
        share = max(1, (self.spec.size or 0) // len(self._senders))
        for peer in self._senders:
            self._send_test_data(peer, step * share, share)
        while min(self.received.values()) < (step + 1) * share:
            yield


@functools.lru_cache(maxsize=64)
def _elements(count: int, segment: int) -> int:
    """A vector of random bytes, one in each 32-bit element, held as one long integer.

    The elements stay far below 2^32, so adding two such integers adds them element by element.
    """
    vector = bytearray(count * ELEMENT_SIZE)
    vector[::ELEMENT_SIZE] = Random(segment).randbytes(count)
    return int.from_bytes(vector, "little")


class AllReduce(Collective):
    """Reduce-scatter and then all-gather around the ring. Every host checks every sum."""

    def _exchange(self, step: int) -> Waits:
        ranks, rank = len(self.spec.flows), self.spec.hosts.index(self.host)
        count = max(1, (self.spec.size or 0) // ELEMENT_SIZE // ranks)
        size = count * ELEMENT_SIZE
        # Each host brings the same vectors, times a weight of its own that changes every step.
        weights = [1 + (each + step * step) % 251 for each in range(ranks)]
        (next_host,) = self._senders.values()
        value = _elements(count, rank) * weights[rank]
        for turn in range(1, 2 * ranks - 1):
            send(next_host, value.to_bytes(size + 1, "little")[:size])  # wrong data could overflow
            while len(self._arrived) < size:
                yield
            value = int.from_bytes(self._arrived[:size], "little")
            del self._arrived[:size]
            elements = _elements(count, (rank - turn) % ranks)
            if turn < ranks:
                value += elements * weights[rank]
            if turn >= ranks - 1 and value != elements * sum(weights):
                self.wrong += 1

    def _on_chunk(self, source: int, offset: int, chunk: Chunk) -> None:
        self._arrived += chunk
