"""What a job is, and what a host's part in one may ask of a transport."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

Chunk = bytes | memoryview


@dataclass(frozen=True)
class JobSpec:
    """What to run, on which hosts. With no `size`, `duration` or `steps`, it runs until stopped.

    >>> ring = JobSpec("all-reduce", flows=((0, 2), (2, 4), (4, 0)), size=96_000, steps=2)
    >>> with Lab.start("small", sim=True) as lab:
    ...     len(lab.start_job(ring).wait().step_times)
    2
    """

    program: Literal["stream", "relay", "all-reduce", "all-to-all"]
    """The workload. A relay carries a file, and is for `Lab.write` to start."""
    flows: tuple[tuple[int, int], ...]
    """Who sends to whom, by host number. For an all-reduce, the ring in its order."""
    size: int | None = None
    """Bytes that each flow of a stream carries, or that each host brings to a step."""
    duration: float | None = None
    """Seconds after which a stream posts no more."""
    steps: int | None = None
    """After which a collective ends."""
    compute: float = 0.0
    """Seconds that each host works alone before each step's exchange."""

    @property
    def hosts(self) -> list[int]:
        """Each that sends or receives, in the order of `flows`."""
        return list(dict.fromkeys(host for flow in self.flows for host in flow))


class Sender(Protocol):
    """An ordered, reliable way to one other host."""

    def chunk_size(self, total: int | None) -> int:
        """How to cut a transfer of so many bytes, or an endless one."""

    def stream(self, chunks: Iterator[Chunk]) -> None:
        """Send these chunks. Each is drawn only when the transport is ready for it."""


def send(sender: Sender, data: bytes) -> None:
    view, step = memoryview(data), sender.chunk_size(len(data))
    sender.stream(view[start : start + step] for start in range(0, len(view), step))


class Workload(ABC):
    """One host's part of a job. It knows nothing of QPs, packets or paths."""

    def __init__(
        self, spec: JobSpec, host: int, senders: Mapping[int, Sender], clock: Callable[[], float]
    ) -> None:
        self.spec = spec
        self.host = host
        self._senders = senders
        self._clock = clock
        self._ends_at = math.inf
        self._arrived = bytearray()  # for a subclass that keeps what it receives
        self.has_posted_all = False
        self.wake_at = math.inf
        """When `on_timer` is to be called."""
        self.received = {source: 0 for source, destination in spec.flows if destination == host}
        """Bytes, by sender."""
        self.wrong = 0
        self.step_ends: list[float] = []

    def start(self) -> None:
        if self.spec.duration is not None:
            self._ends_at = self._clock() + self.spec.duration

    def halt(self) -> None:
        self.has_posted_all, self.wake_at = True, math.inf

    def on_timer(self) -> None:
        self.wake_at = math.inf

    def receive(self, source: int, chunk: Chunk) -> None:
        offset = self.received[source]
        self.received[source] += len(chunk)
        self._on_chunk(source, offset, chunk)

    @abstractmethod
    def _on_chunk(self, source: int, offset: int, chunk: Chunk) -> None: ...
