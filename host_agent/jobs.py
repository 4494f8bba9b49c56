"""One host's part in a job: its channels to the other hosts, and what it has to report."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from random import Random
from typing import Literal

from mrclab.host_agent.channel import Chunk, Inbox, Layout, Outbox
from mrclab.host_agent.queue_pair import QueuePair
from mrclab.host_agent.timers import NEVER
from mrclab.host_agent.transport import Transport
from mrclab.host_agent.verbs import QpAddress, RemoteMemory

_POOL_SIZE = 1_048_573  # a prime, so that no two nearby chunks or packets hold the same bytes


@dataclass(frozen=True)
class JobSpec:
    program: Literal["stream", "relay", "all-reduce", "all-to-all"]
    flows: tuple[tuple[int, int], ...]
    """Who sends to whom, by host number. For an all-reduce, the ring in its order."""
    size: int | None = None
    """Bytes that each flow of a stream carries, or that each host brings to a step."""
    duration: float | None = None
    steps: int | None = None
    compute: float = 0.0
    """Seconds that each host works alone before each step's exchange."""

    @property
    def hosts(self) -> list[int]:
        return list(dict.fromkeys(host for flow in self.flows for host in flow))


@dataclass
class Card:
    """What a host tells another, out of band, to set up the channels between them."""

    outbox: list[QpAddress] = field(default_factory=list)
    inbox: list[tuple[QpAddress, RemoteMemory]] = field(default_factory=list)


@dataclass
class JobReport:
    """One host's part of a job so far. Sizes are payload bytes."""

    acked: int
    placed: dict[int, int]
    """By sender: in memory, in whatever order."""
    delivered: int
    wrong: int
    """Chunks or sums that were not what they should be."""
    retransmits: int
    trimmed: int
    paths_retired: int
    longest_stall: float
    step_ends: list[float]
    started: float
    finished: float | None
    error: str


@functools.cache
def _pool() -> bytes:
    return Random(0).randbytes(_POOL_SIZE) * 2


def _pool_offset(source: int, destination: int, offset: int) -> int:
    return (offset + source * 7919 + destination * 104_729) % _POOL_SIZE


def pattern(source: int, destination: int, offset: int, length: int) -> memoryview:
    """The test data of a flow at some offset; `length` is at most a chunk."""
    start = _pool_offset(source, destination, offset)
    return memoryview(_pool())[start : start + length]


class Job:
    """The channels and the bookkeeping. A subclass is the program that runs on them."""

    def __init__(self, transport: Transport, spec: JobSpec, clock: Callable[[], float]) -> None:
        self._transport = transport
        self._clock = clock
        self.spec = spec
        self.detached = False
        self.host = transport.context.host
        self.layout = Layout.of(transport.context.fabric)
        self.outboxes: dict[int, Outbox] = {}
        self.inboxes: dict[int, Inbox] = {}
        self.deadline = NEVER
        self._received: dict[int, int] = {}
        self._wrong = 0
        self._step_ends: list[float] = []
        self._started = self._until = NEVER
        self._finished: float | None = None
        self._retired_before = 0
        self._running = False

    def open(self) -> dict[int, Card]:
        """Make the channels, and return a card for each host at their far ends."""
        cards: dict[int, Card] = {}
        for source, destination in self.spec.flows:
            if source == self.host:
                outbox = Outbox(self._transport, destination, self.layout)
                outbox.on_idle = self._check_finished
                self.outboxes[destination] = outbox
                cards.setdefault(destination, Card()).outbox = [qp.address for qp in outbox.qps]
            elif destination == self.host:
                on_chunk = functools.partial(self._count_chunk, source)
                inbox = self.inboxes[source] = Inbox(self._transport, source, self.layout, on_chunk)
                self._received[source] = 0
                cards.setdefault(source, Card()).inbox = inbox.ends()
        return cards

    def connect(self, cards: dict[int, Card]) -> None:
        for peer, outbox in self.outboxes.items():
            outbox.connect(cards[peer].inbox)
        for peer, inbox in self.inboxes.items():
            inbox.connect(cards[peer].outbox)

    def start(self) -> None:
        self._started = self._clock()
        self._until = self._started + (NEVER if self.spec.duration is None else self.spec.duration)
        self._retired_before = self._retirements()
        self._running = True
        self._run()
        self._check_finished()

    def halt(self) -> None:
        """Post nothing more; what is posted goes on to complete."""
        self._running, self.deadline = False, NEVER
        for outbox in self.outboxes.values():
            outbox.halt()
        self._check_finished()

    def close(self) -> None:
        for qp in self._qps():
            self._transport.destroy_qp(qp)
        for inbox in self.inboxes.values():
            for ring in inbox.rings:
                self._transport.context.memory.deregister(ring.remote.key)

    def on_timer(self) -> None:
        self.deadline = NEVER

    def _run(self) -> None:
        """Streams: send every flow its test data."""
        self._running = False
        for peer, outbox in self.outboxes.items():
            outbox.stream(self._test_data(peer, 0, self.spec.size))

    def _test_data(self, peer: int, offset: int, size: int | None) -> Iterator[Chunk]:
        if size == 0:
            yield b""
        end = NEVER if size is None else offset + size
        step = int(min(self.layout.chunk, -(-(size or 2**62) // self.layout.lanes)))
        while offset < end and self._clock() < self._until:
            yield pattern(self.host, peer, offset, int(min(step, end - offset)))
            offset += step

    def _count_chunk(self, source: int, chunk: Chunk) -> None:
        offset = self._received[source]
        self._received[source] += len(chunk)
        self._on_chunk(source, offset, chunk)

    def _on_chunk(self, source: int, offset: int, chunk: Chunk) -> None:
        # This is one memcmp, where comparing memoryviews would go byte by byte.
        self._wrong += not _pool().startswith(chunk, _pool_offset(source, self.host, offset))

    def _check_finished(self) -> None:
        idle = not self._running and all(outbox.idle for outbox in self.outboxes.values())
        if idle and self._finished is None:
            self._finished = self._clock()

    def _qps(self) -> list[QueuePair]:
        ends: list[Outbox | Inbox] = [*self.outboxes.values(), *self.inboxes.values()]
        return [qp for end in ends for qp in end.qps]

    def _retirements(self) -> int:
        flows = [self._transport.peers[peer].sprayed for peer in self.outboxes]
        return sum(flow.watch.retirements for flow in flows if flow)

    def report(self) -> JobReport:
        qps, now = self._qps(), self._clock()
        return JobReport(
            acked=sum(outbox.acked_bytes for outbox in self.outboxes.values()),
            placed={
                peer: sum(qp.responder.payload_bytes for qp in inbox.qps if qp.responder)
                for peer, inbox in self.inboxes.items()
            },
            delivered=sum(self._received.values()),
            wrong=self._wrong,
            retransmits=sum(qp.requester.retransmits for qp in qps),
            trimmed=sum(qp.requester.trimmed for qp in qps),
            paths_retired=self._retirements() - self._retired_before,
            longest_stall=max(qp.requester.stall(now) for qp in qps),
            step_ends=list(self._step_ends),
            started=self._started,
            finished=self._finished,
            error=next((f"h{self.host}: {qp.error}" for qp in qps if qp.error), ""),
        )


class Relay(Job):
    """Carries the caller's own bytes: fed in at the sender, and drained at the receiver."""

    def __init__(self, transport: Transport, spec: JobSpec, clock: Callable[[], float]) -> None:
        super().__init__(transport, spec, clock)
        self._arrived = bytearray()

    def _run(self) -> None:
        self._running = bool(self.outboxes)

    def feed(self, data: bytes) -> None:
        """Empty `data` ends the stream."""
        for outbox in self.outboxes.values():
            outbox.send(data)
        self._running = bool(data)
        self._check_finished()

    def drain(self) -> bytes:
        arrived, self._arrived = self._arrived, bytearray()
        return bytes(arrived)

    def _on_chunk(self, source: int, offset: int, chunk: Chunk) -> None:
        self._arrived += chunk
