"""Carries a host's ordinary IP packets inside MRC writes, one message each, in order.

The QP numbers and keys are agreed in advance, so a channel opens with its first packet.
"""

from collections.abc import Callable

from mrclab.host_agent.channel import Chunk, Inbox, Layout, Outbox
from mrclab.host_agent.queue_pair import QueuePair
from mrclab.host_agent.timers import NEVER
from mrclab.host_agent.transport import AGREED_QPS, Transport
from mrclab.host_agent.verbs import RETRY_FOR_EVER, Completion, QpAddress, QpOptions, RemoteMemory
from mrclab.topo import names

TUNNEL_MTU = 4096
_MAX_WAITING = 256
_OPTIONS = QpOptions(first_psn=0, give_up=NEVER, retry_exponential=RETRY_FOR_EVER)


def _sending_qp(peer: int) -> int:
    return AGREED_QPS + 2 * peer


def _receiving_qp(peer: int) -> int:
    return AGREED_QPS + 2 * peer + 1


class Tunnel:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._host = transport.context.host
        self._layout = Layout(1, transport.context.fabric.transport.max_imm, TUNNEL_MTU)
        self._outboxes: dict[int, Outbox] = {}
        self.arrived: list[bytes] = []
        """IP packets for the driver to take."""
        transport.on_unknown_qp = self._accept

    def send(self, packet: bytes) -> None:
        """Like any interface, this drops what has no destination or finds the queue full."""
        peer = _destination(packet)
        if len(packet) <= TUNNEL_MTU and self._transport.is_reachable(peer):
            outbox = self._outboxes.get(peer) or self._open(peer)
            if outbox.backlog < _MAX_WAITING:
                outbox.stream(iter([packet]))

    def forget(self, peer: int) -> None:
        """The peer's agent has started afresh, so both directions must too."""
        self._outboxes.pop(peer, None)
        for number in (_sending_qp(peer), _receiving_qp(peer)):
            if number in self._transport.qps:
                self._transport.destroy_qp(self._transport.qps[number])

    def _ring(self, sender: int) -> RemoteMemory:
        return RemoteMemory(0, _sending_qp(sender), self._layout.slots * self._layout.chunk)

    def _qp_maker(
        self, peer: int, number: int
    ) -> Callable[[Callable[[Completion], None]], QueuePair]:
        return lambda handler: self._transport.create_qp(peer, handler, _OPTIONS, number)

    def _open(self, peer: int) -> Outbox:
        maker = self._qp_maker(peer, _sending_qp(peer))
        outbox = self._outboxes[peer] = Outbox(self._transport, peer, self._layout, maker)
        outbox.connect([(QpAddress(peer, _receiving_qp(self._host), 0), self._ring(self._host))])
        return outbox

    def _accept(self, number: int, peer: int) -> QueuePair | None:
        if number != _receiving_qp(peer):
            return None
        maker = self._qp_maker(peer, number)
        inbox = Inbox(self._transport, peer, self._layout, self._keep, maker, self._ring(peer))
        inbox.connect([QpAddress(peer, _sending_qp(self._host), 0)])
        return inbox.qps[0]

    def _keep(self, packet: Chunk) -> None:
        self.arrived.append(bytes(packet))


def _destination(packet: bytes) -> int:
    if packet[0] >> 4 == 6:
        return names.host_number(packet[24:40])
    return names.ipv4_host_number(packet[16:20])
