"""One host's MRC transport. It does no I/O and reads no clock.

A driver calls `receive` and `set_port` as things happen, then `transmit` for the frames to send,
and `transmit` again by `deadline` at the latest.
"""

from collections.abc import Callable, Iterable
from operator import attrgetter

from mrclab.common.errors import BadInput
from mrclab.host_agent.context import Context, Port
from mrclab.host_agent.flow import Flow
from mrclab.host_agent.packets import (
    EndpointOp,
    EndpointRequest,
    EndpointResponse,
    Probe,
    Unsupported,
    Write,
)
from mrclab.host_agent.peer import Peer
from mrclab.host_agent.queue_pair import QueuePair
from mrclab.host_agent.timers import NEVER
from mrclab.host_agent.verbs import Completion, QpOptions, Status
from mrclab.host_agent.wire import UDP_PORTS, Arrival, BadFrame, decode
from mrclab.topo import names
from mrclab.topo.names import Link, Node

FIRST_QP, AGREED_QPS = 0x100, 0x80_0000  # numbers from the second on are agreed in advance

_ENDPOINT_PACKETS = EndpointRequest, EndpointResponse
_REQUESTS = Write, Probe, Unsupported
_FREE_AT = attrgetter("free_at")


class Transport:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.peers: dict[int, Peer] = {}
        self.qps: dict[int, QueuePair] = {}
        self.on_own_probe: Callable[[int, float], None] = lambda probe_id, now: None
        self.on_unknown_qp: Callable[[int, int], QueuePair | None] = lambda number, peer: None
        self._address = names.host_address(context.host)
        self._udp_ports = UDP_PORTS | {context.fabric.udp_port}
        self._next_qp = context.rng.randrange(FIRST_QP, 0x8000)
        self._timed: dict[Flow, None] = {}
        self._ready: list[Flow] = []
        self._timer_at = self._port_free_at = NEVER
        self._now = 0.0

    @property
    def deadline(self) -> float:
        return min(self._timer_at, self._port_free_at)

    # Connections

    def peer(self, number: int) -> Peer:
        if number not in self.peers:
            peer = self.peers[number] = Peer(self.context, number)
            for plane, port in self.context.ports.items():
                if not port.up:
                    peer.own_port_changed(plane, self._now)
            self._review_peer(peer)
        return self.peers[number]

    def create_qp(
        self,
        peer: int,
        on_completion: Callable[[Completion], None],
        options: QpOptions | None = None,
        number: int | None = None,
    ) -> QueuePair:
        if peer == self.context.host:
            raise BadInput(f"h{peer} cannot connect to itself", "name another host")
        while number is None or number in self.qps:
            number = self._next_qp
            self._next_qp = number + 1 if number + 1 < AGREED_QPS else FIRST_QP
        qp = self.qps[number] = QueuePair(
            self.context, number, self.peer(peer), options or QpOptions(), on_completion,
            self._review,
        )  # fmt: skip
        return qp

    def destroy_qp(self, qp: QueuePair) -> None:
        qp.close()
        self.qps.pop(qp.address.number, None)

    def fail_qps(self, cause: str, now: float, peer: int | None = None) -> None:
        for qp in list(self.qps.values()):
            if peer in (None, qp.peer.number):
                qp.fail(Status.LOCAL_ERROR, cause, now)

    def set_denylist(self, places: Iterable[Node | Link]) -> None:
        self.context.denied = set(places)
        for peer in self.peers.values():
            peer.paths.apply_denylist()

    # Input

    def set_port(self, plane: int, up: bool, now: float) -> None:
        if self.context.ports[plane].up != up:
            self.context.ports[plane].up = up
            self.context.log(now, "port", f"port {plane} is {'up' if up else 'down'}", plane=plane)
            for peer in self.peers.values():
                peer.own_port_changed(plane, now)
                self._review_peer(peer)

    def receive(self, frame: bytes, plane: int, now: float) -> None:
        self.context.ports[plane].counters.frames_received += 1
        try:
            self._dispatch(decode(frame, self._udp_ports), plane, now)
        except BadFrame as error:
            self.context.counters.bad_frames[error.args[0]] += 1

    def _dispatch(self, arrival: Arrival, plane: int, now: float) -> None:
        packet = arrival.packet
        if arrival.destination != self._address:
            raise BadFrame("for another host")
        if isinstance(packet, _ENDPOINT_PACKETS):
            return self._on_endpoint(packet, names.host_number(arrival.source), arrival.ev, now)
        qp = self.qps.get(packet.qp)
        if qp is None and not arrival.trimmed:
            source = names.host_number(arrival.source)
            qp = self.on_unknown_qp(packet.qp, source) if self.is_reachable(source) else None
        if qp is None or qp.peer.address != arrival.source:
            raise BadFrame("unknown QP")
        if isinstance(packet, _REQUESTS):
            qp.on_request(packet, arrival, plane, now)
        else:
            qp.on_reply(packet, now)
            self._review(qp.flow)

    def is_reachable(self, host: int) -> bool:
        fabric, own = self.context.fabric, self.context.host
        return host in self.peers or (
            host != own and 0 <= host < fabric.host_count and bool(fabric.routes(own, host))
        )

    def _on_endpoint(
        self, packet: EndpointRequest | EndpointResponse, source: int, ev: int, now: float
    ) -> None:
        if packet.op not in (EndpointOp.PORT_STATUS, EndpointOp.EV_PROBE):
            raise BadFrame("reserved endpoint operation")
        if source == self.context.host:
            return self.on_own_probe(packet.id, now)
        if not self.is_reachable(source):
            raise BadFrame("unknown host")
        peer = self.peer(source)
        if isinstance(packet, EndpointRequest):
            peer.on_request(packet, ev, now)
        else:
            peer.on_response(packet, now)
        self._review_peer(peer)

    # Output

    def transmit(self, now: float) -> list[tuple[int, bytes]]:
        """Run the timers that are due, and return the frames to send, each with its plane."""
        self._now = now
        if now >= self._timer_at:
            self._run_timers(now)
        self._port_free_at = NEVER
        if self._ready:
            self._send_data(now)
        frames, self.context.outbox = self.context.outbox, []
        return frames

    def _review(self, flow: Flow) -> None:
        """Something happened to a flow: note its timer, and whether it has data to send."""
        if flow.deadline != NEVER:
            self._timed[flow] = None
            self._timer_at = min(self._timer_at, flow.deadline)
        if flow not in self._ready and flow.can_send():
            self._ready.append(flow)

    def _review_peer(self, peer: Peer) -> None:
        self._timer_at = min(self._timer_at, peer.update_due)
        if peer.sprayed:
            self._review(peer.sprayed)

    def _run_timers(self, now: float) -> None:
        flows, self._timed, self._timer_at = self._timed, {}, NEVER
        for flow in flows:
            if flow.deadline <= now:
                flow.on_timer(now)
            self._review(flow)
        for peer in self.peers.values():
            if peer.update_due <= now:
                peer.send_port_status(now)
            self._timer_at = min(self._timer_at, peer.update_due)

    def _send_data(self, now: float) -> None:
        """Fill the ports that have room, the longest idle first, so that planes share evenly."""
        ports = sorted(self.context.ports.values(), key=_FREE_AT)
        while ports := [p for p in ports if p.up and p.free_at <= now and self._fill(p, now)]:
            pass
        if self._ready:
            busy = [p.free_at for p in self.context.ports.values() if p.up and p.free_at > now]
            self._port_free_at = min(busy, default=NEVER)

    def _fill(self, port: Port, now: float) -> bool:
        """Send one packet. Each port has its own turn, or a flow could stick to one plane."""
        ready = self._ready
        for _ in ready:
            port.turn += 1
            flow = ready[port.turn % len(ready)]
            if not flow.can_send():
                ready.remove(flow)
                return bool(ready)
            if flow.send(port.plane, now):
                if flow.deadline < self._timer_at or flow not in self._timed:
                    self._review(flow)
                return True
        return False
