"""RoCEv2's reliable connection, as its sender runs it: one path a QP, go-back-N, and a paced rate.

A QP's EV is its UDP source port. It never changes, so only routing can take a QP off a dead link.
"""

from collections.abc import Callable

from mrclab.common.plugins import PluginError
from mrclab.host_agent.congestion.interface import CongestionControl, Feedback, Pipe, RateControl
from mrclab.host_agent.multipath.ev_table import EvTable
from mrclab.host_agent.multipath.path import Path
from mrclab.host_agent.multipath.peer import PathsPeer
from mrclab.host_agent.roce.rc_responder import OutOfOrderResponder, RcResponder
from mrclab.host_agent.transport.events import QpMoved
from mrclab.host_agent.transport.nic import Nic
from mrclab.host_agent.transport.qpcc import Failure, Qpcc
from mrclab.host_agent.transport.recovery import PacketSpace, SentPacket
from mrclab.host_agent.transport.requester import Message, Requester
from mrclab.host_agent.transport.timers import LONG_AGO, Timer
from mrclab.host_agent.transport.verbs import QpAddress
from mrclab.host_agent.wire.packets import Ack, Opcode, Syndrome, Write
from mrclab.host_agent.wire.rc import RcWrite
from mrclab.host_agent.wire.template import HeaderTemplate

_HALF_OF_ALL_PSNS = 2**23


class RcRequester(Requester):
    def connect(self, remote: QpAddress) -> None:
        Requester.connect(self, remote)
        self._window = _HALF_OF_ALL_PSNS  # the receiver keeps nothing that comes early

    def _new_write(self) -> Write:
        return RcWrite()


class OutOfOrderRequester(Requester):
    """Each packet is a Write Only, so that it has an address of its own."""

    def packet(
        self, message: Message, psn: int, timestamp: int, *, resent: bool, ack_request: bool
    ) -> Write:
        write = Requester.packet(
            self, message, psn, timestamp, resent=resent, ack_request=ack_request
        )
        assert isinstance(write, RcWrite)
        write.opcode = Opcode.WRITE_ONLY if write.immediate is None else Opcode.WRITE_ONLY_IMM
        write.message_length, write.continues = write.size(), psn != message.last_psn
        return write

    def _new_write(self) -> Write:
        return RcWrite()


class RcQpcc(Qpcc):
    """Of a single QP."""

    def __init__(
        self, nic: Nic, table: EvTable, plane: int, control: Callable[[Pipe], CongestionControl]
    ) -> None:
        self._port = nic.ports[plane]
        super().__init__(nic, table.peer, 8 / self._port.byte_time, control)
        self._table = table
        self._path = self._draw_path()
        self._is_paced = isinstance(self.control, RateControl)
        self._next_send_at = LONG_AGO
        self._bytes_since_request = 0

    def _draw_path(self) -> Path:
        table = self._table
        evs = table.evs(self._port.plane)
        path = table.find(self._nic.rng.choice(evs))
        if path and path.denied and (allowed := [ev for ev in evs if not table.is_denied(ev)]):
            path = table.find(self._nic.rng.choice(allowed))
        assert path
        return path

    # Sending

    def _choose_path(
        self, plane: int, resend: SentPacket | None, now: float
    ) -> HeaderTemplate | None:
        if plane != self._port.plane:
            return None
        if self._path.denied:
            self._path = self._draw_path()
            if self._path.denied:
                return None
            self._nic.events.append(QpMoved(now, self._path.hops, "it was denied"))
        return self._path.template

    def _on_path_used(self, ev: int, now: float) -> None:
        self._table.on_data_sent(ev, now)

    def _wants_sack(self, space: PacketSpace, now: float) -> bool:
        """Whether to set AR. A receiver sends no ACK within a message unless it is asked."""
        self._bytes_since_request += self._packet_size
        if self._bytes_since_request > self._sack_threshold:
            self._sack_wanted_by = now
        wanted = Qpcc._wants_sack(self, space, now)
        if wanted:
            self._bytes_since_request = 0
        return wanted

    def _after_send(self, sent: SentPacket) -> None:
        if not sent.resent and len(sent.space.unacked) == 1:
            sent.space.retry.on_congestion(sent.sent_at)  # the timer runs from here
        if self._is_paced:
            self._pace(sent.size + self._not_counted, sent.sent_at)

    def _pace(self, size: int, now: float) -> None:
        control = self.control
        assert isinstance(control, RateControl)
        control.on_data_sent(now, size)
        rate = control.pacing_rate
        if not (isinstance(rate, (int, float)) and rate > 0):
            cause = f"{type(control).__name__}.pacing_rate is {rate!r}"
            raise PluginError(cause, "keep it a number above 0")
        if rate < control.pipe.rate:
            # It may make up for a wait behind another QP's frame, or for a late wake-up.
            earliest = now - max(size * self._port.byte_time, self._timeouts.catch_up)
            self._next_send_at = max(self._next_send_at, earliest) + size / rate
            if self._next_send_at > now:
                self._is_paused = True
                self.timers.reset(Timer.RESUME, self._next_send_at)

    # Replies

    def on_cnp(self, now: float) -> None:
        self._nic.counters.cnps_received += 1
        if isinstance(self.control, RateControl):
            self.control.on_cnp(now)

    def on_ack(self, space: PacketSpace, ack: Ack, now: float) -> Failure | None:
        if ack.syndrome != Syndrome.SEQUENCE_ERROR:
            return Qpcc.on_ack(self, space, ack, now)
        expected = space.acknowledged_psn(ack.psn)
        if expected > space.cack:
            self.recovery.on_rc_ack(space, expected - 1, now)
            self.recovery.go_back_n(space, now)
        return None

    def _on_acknowledged(self, space: PacketSpace, psn: int, now: float) -> None:
        newest = space.unacked.get(psn)
        new_bytes = self.recovery.on_rc_ack(space, psn, now)
        if newest is None:
            return
        # Nothing says which sending of a resent packet an ACK answers.
        if not newest.resent or self.smoothed_rtt is None:
            rtt = now - newest.sent_at
            self._note_rtt(rtt)
        else:
            rtt = self.smoothed_rtt
        in_flight, is_full = self.recovery.bytes_in_flight, newest.size >= self._packet_size
        self.control.on_sack(Feedback(now, new_bytes, rtt, False, in_flight, full_size=is_full))
        self._pause(now)

    # Timeouts

    def run_retry_timers(self, now: float) -> dict[int, Failure]:
        for space in self._spaces.values():
            if not space.unacked and self._port.up and not self._path.denied:
                space.retry.on_congestion(now)  # it waits for its turn, and not for an ACK
        return Qpcc.run_retry_timers(self, now)

    def _on_timeout(self, space: PacketSpace, now: float) -> None:
        self._nic.counters.timeouts += 1
        self.recovery.go_back_n(space, now)

    def detect_losses(self, now: float) -> None:
        """It learns of loss only from a NAK or its retry timer."""


class RcPeer(PathsPeer):
    """Each QP has a QPCC of its own. They take the planes in turn, and stay on them."""

    REQUESTER: type[Requester] = RcRequester
    RESPONDER = RcResponder

    def qpcc_for_new_qp(self) -> Qpcc:
        planes = [plane for plane in self._planes if self._is_open(plane)] or self._planes
        self._plane_turn += 1
        return RcQpcc(self._nic, self.table, planes[self._plane_turn % len(planes)], self._control)

    def _is_open(self, plane: int) -> bool:
        if self._nic.ports[plane].up:
            for ev in self.table.evs(plane):  # compiled, `is_denied` cannot be passed to `map`
                if not self.table.is_denied(ev):
                    return True
        return False


class OutOfOrderPeer(RcPeer):
    REQUESTER = OutOfOrderRequester
    RESPONDER = OutOfOrderResponder
