"""What the endpoint needs of a kind of transport: all that a host keeps about one other host."""

from typing import ClassVar, Protocol

from mrclab.host_agent.transport.qpcc import Qpcc
from mrclab.host_agent.transport.responder import Responder
from mrclab.host_agent.transport.timers import TimerTable
from mrclab.host_agent.wire.packets import EndpointPacket
from mrclab.host_agent.wire.template import HeaderTemplate
from mrclab.topo.routes import Denylist


class Peer(Protocol):
    """It outlives the QPs to that host."""

    RESPONDER: ClassVar[type[Responder]]
    number: int
    address: bytes
    timers: TimerTable
    shared_qpcc: Qpcc | None
    """The one that all its QPs use, if they do not have one each."""

    def qpcc_for_new_qp(self) -> Qpcc: ...

    def reply_path(self, ev: int) -> HeaderTemplate | None:
        """The way back for a request that came with this EV (7.5.2.1)."""

    def set_denylist(self, denylist: Denylist) -> None: ...

    def on_own_port_change(self, plane: int, now: float) -> None: ...

    def on_endpoint_packet(self, packet: EndpointPacket, ev: int, now: float) -> None: ...

    def on_timer(self, now: float) -> None: ...
