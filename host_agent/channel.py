"""An ordered pipe of chunks between two hosts, made of WriteIMMs into a ring of slots.

A slot is free again when its write completes: the receiver has read it before it sent the ACK.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from mrclab.host_agent.queue_pair import QueuePair
from mrclab.host_agent.transport import Transport
from mrclab.host_agent.verbs import Completion, QpAddress, RemoteMemory
from mrclab.topo.fabric import Fabric
from mrclab.topo.sizing import Sizing

Chunk = bytes | memoryview


@dataclass(frozen=True)
class Layout:
    lanes: int
    """QPs, which take the chunks in turn."""
    slots: int
    chunk: int

    @classmethod
    def of(cls, fabric: Fabric) -> "Layout":
        settings, sizing = fabric.transport, Sizing.of(fabric)
        lanes = settings.qps or (fabric.planes if settings.kind == "roce" else 1)
        # A fast fabric needs the whole receive window to ride out a loss. On a slow one, small
        # chunks let a transfer stop soon after it is told to.
        window = round(1.5 * fabric.planes * sizing.base_rtt / sizing.frame_time)
        packets = 128 if window >= 128 else window // 4
        return cls(lanes, settings.max_imm, max(4, packets // lanes) * fabric.mtu)


class Outbox:
    def __init__(
        self,
        transport: Transport,
        peer: int,
        layout: Layout,
        create_qp: Callable[[Callable[[Completion], None]], QueuePair] | None = None,
    ) -> None:
        create_qp = create_qp or partial(transport.create_qp, peer)
        self.qps = [create_qp(self._on_completion) for _ in range(layout.lanes)]
        for qp in self.qps:
            qp.requester.on_empty = self._pump
        self._layout = layout
        self._rings: list[RemoteMemory] = []
        self._sources: deque[Iterator[Chunk]] = deque()
        self._posted = 0
        self.acked_bytes = 0
        self.on_idle: Callable[[], None] = lambda: None

    def connect(self, ends: list[tuple[QpAddress, RemoteMemory]]) -> None:
        for qp, (address, ring) in zip(self.qps, ends, strict=True):
            qp.connect(address)
            self._rings.append(ring)

    def stream(self, chunks: Iterator[Chunk]) -> None:
        """Send these chunks. Each is drawn only when the transport is ready for it."""
        self._sources.append(chunks)
        self._pump()

    def send(self, data: Chunk) -> None:
        view = memoryview(data)
        step = max(1, min(self._layout.chunk, -(-len(view) // self._layout.lanes)))
        self.stream(view[start : start + step] for start in range(0, len(view), step))

    def halt(self) -> None:
        self._sources.clear()

    @property
    def backlog(self) -> int:
        """Calls of `send` or `stream` whose data has not all been posted."""
        return len(self._sources)

    @property
    def idle(self) -> bool:
        return not self._sources and not any(qp.requester.messages for qp in self.qps)

    def _pump(self) -> None:
        layout = self._layout
        while self._sources and not all(qp.requester.unsent for qp in self.qps):
            round_, lane = divmod(self._posted, layout.lanes)
            qp, ring = self.qps[lane], self._rings[lane]
            if len(qp.requester.messages) >= layout.slots or qp.state != "ready":
                return
            chunk = next(self._sources[0], None)
            if chunk is None:
                self._sources.popleft()
                continue
            slot = round_ % layout.slots
            self._posted += 1
            qp.post_write(0, memoryview(chunk), ring.address + slot * layout.chunk, ring.key, slot)

    def _on_completion(self, completion: Completion) -> None:
        if completion.ok:
            self.acked_bytes += completion.length
            self._pump()
            if self.idle:
                self.on_idle()


class Inbox:
    """`on_chunk` gets the chunks in order, and must copy what it wants to keep."""

    def __init__(
        self,
        transport: Transport,
        peer: int,
        layout: Layout,
        on_chunk: Callable[[Chunk], None],
        create_qp: Callable[[Callable[[Completion], None]], QueuePair] | None = None,
        agreed_ring: RemoteMemory | None = None,
    ) -> None:
        memory = transport.context.memory
        create_qp = create_qp or partial(transport.create_qp, peer)
        lanes = range(layout.lanes)
        self.qps = [create_qp(partial(self._on_completion, lane)) for lane in lanes]
        self.rings = [
            memory.register_as(agreed_ring)
            if agreed_ring
            else memory.register(layout.slots * layout.chunk)
            for _ in lanes
        ]
        self._layout = layout
        self._on_chunk = on_chunk
        self._early: list[deque[bytes]] = [deque() for _ in lanes]
        self._next_lane = 0
        for qp in self.qps:
            for _ in range(layout.slots):
                qp.post_receive(0)

    def ends(self) -> list[tuple[QpAddress, RemoteMemory]]:
        return [(qp.address, ring.remote) for qp, ring in zip(self.qps, self.rings, strict=True)]

    def connect(self, addresses: list[QpAddress]) -> None:
        for qp, address in zip(self.qps, addresses, strict=True):
            qp.connect(address)

    def _on_completion(self, lane: int, completion: Completion) -> None:
        if not completion.ok:
            return
        self.qps[lane].post_receive(0)
        start = (completion.immediate or 0) * self._layout.chunk
        chunk = self.rings[lane].bytes[start : start + completion.length]
        if lane != self._next_lane:
            return self._early[lane].append(bytes(chunk))
        self._deliver(chunk)
        while self._early[self._next_lane]:
            self._deliver(self._early[self._next_lane].popleft())

    def _deliver(self, chunk: Chunk) -> None:
        self._next_lane = (self._next_lane + 1) % self._layout.lanes
        self._on_chunk(chunk)
