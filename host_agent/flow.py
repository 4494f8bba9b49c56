"""A congestion window and the QPs that share it: what to send next, and what replies mean."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable

from mrclab.common.units import format_duration
from mrclab.host_agent.congestion import Feedback
from mrclab.host_agent.context import BEFORE_UDP, Context
from mrclab.host_agent.packets import (
    BYTE_COUNT_UNIT,
    NOMINAL_HEADER,
    Ack,
    Advice,
    Nack,
    NackReason,
    Sack,
    Syndrome,
    distance,
)
from mrclab.host_agent.paths import Path
from mrclab.host_agent.requester import Requester, Sent
from mrclab.host_agent.responder import SACK_THRESHOLD
from mrclab.host_agent.timers import NEVER
from mrclab.host_agent.verbs import Status
from mrclab.host_agent.wire import BadFrame

OnFailure = Callable[[Status, str, float], None]

_NAKS: dict[int, tuple[Status, str]] = {
    Syndrome.INVALID_REQUEST: (Status.REMOTE_INVALID_REQUEST, "an invalid request"),
    Syndrome.REMOTE_ACCESS_ERROR: (Status.REMOTE_ACCESS_ERROR, "a wrong key or address range"),
    Syndrome.REMOTE_OPERATIONAL_ERROR: (
        Status.REMOTE_OPERATIONAL_ERROR,
        "a WriteIMM with no receive posted, or a QP in error",
    ),
}
_TRIMS = (NackReason.TRIMMED, NackReason.TRIMMED_LASTHOP)
_RETRIABLE = frozenset(NackReason) - {NackReason.UNEXP_EVENT}


class Flow(ABC):
    """The specification's QP congestion controller. Subclasses pick paths and find losses."""

    DSCPS: tuple[int, int]
    """Of a packet's first transmission, and of its resends."""

    def __init__(self, context: Context, peer: int, rate: float) -> None:
        self._context = context
        self._timers = context.timers
        self._peer = peer
        self.control = context.congestion_control(context.pipe(rate))
        self._packet_size = context.pipe(rate).packet_size
        self._requesters: dict[Requester, OnFailure] = {}
        self._turns: deque[Requester] = deque()
        self._in_line: set[Requester] = set()
        self._answer_due = 0.0
        self.in_flight = 0
        self.deadline = NEVER
        """No timer is due before this. It may be early: `on_timer` then only moves it on."""

    @abstractmethod
    def _choose_path(self, plane: int, earlier: Sent | None, now: float) -> Path | None: ...

    def _after_send(self, sent: Sent) -> None:  # noqa: B027
        """A subclass's turn, once a packet has gone."""

    def _after_sack(  # noqa: B027
        self, requester: Requester, sack: Sack, trigger: Sent | None, rtt: float, now: float
    ) -> None:
        """A subclass's turn, once a SACK's acknowledgements are taken in."""

    def _after_trim(self, sent: Sent, last_hop: bool, now: float) -> None:  # noqa: B027
        """A subclass's turn, once a trimmed packet is due to be resent."""

    def add(self, requester: Requester, on_failure: OnFailure) -> None:
        self._requesters[requester] = on_failure

    def remove(self, requester: Requester) -> None:
        for sent in requester.unacked.values():
            sent.in_flight = False
        requester.packets_in_flight = 0
        self._charge(requester, 0)
        del self._requesters[requester]

    def wake(self, requester: Requester) -> None:
        """Put a QP in line if it has something to send."""
        if requester.messages and requester.progress_at == NEVER:
            self.deadline = -NEVER  # its timers start even if no path can take a packet
        if requester not in self._in_line and requester.has_packet():
            self._in_line.add(requester)
            self._turns.append(requester)

    # Sending

    def can_send(self) -> bool:
        turns = self._turns
        while turns:
            if turns[0].has_packet():
                return (
                    not self.in_flight or self.in_flight + self._packet_size <= self.control.window
                )
            self._in_line.remove(turns.popleft())
        return False

    def send(self, plane: int, now: float) -> bool:
        """Send one data packet on a plane, if a path there will take it. Needs `can_send`."""
        requester = self._turns[0]
        earlier = requester.next_resend() if requester.to_resend else None
        path = self._choose_path(plane, earlier, now)
        if path is None:
            return False
        self._turns.rotate(-1)
        context, resent = self._context, earlier is not None
        if earlier:
            message, psn = requester.to_resend.popleft().message, earlier.psn
            requester.retransmits += 1
            context.counters.retransmits += 1
        else:
            message, psn = requester.take_new()

        stamp = self._timers.stamp(now)
        packet = requester.packet(message, psn, resent, stamp)
        packet.ack_request = self._needs_answer(requester, now)
        frame = path.envelope.wrap(packet, self.DSCPS[resent])
        context.send(plane, frame, now)

        size = len(frame) - BEFORE_UDP + NOMINAL_HEADER
        nacks = earlier.nacks if earlier else 0
        sent = Sent(requester, message, psn, size, path, now, stamp, resent, nacks)
        requester.unacked[psn] = sent
        requester.packets_in_flight += 1
        self._charge(requester, size)
        path.packets_sent += 1
        path.last_data_at = now
        context.counters.data_packets += 1
        context.ports[plane].counters.payload_sent += len(packet.payload)
        self._after_send(sent)
        return True

    def _needs_answer(self, requester: Requester, now: float) -> bool:
        """Whether to set AR: the QP is about to fall silent, or SACKs would be too far apart."""
        window = self.control.window
        needed = (
            now >= self._answer_due
            or self.in_flight + 2 * self._packet_size > window
            or window < SACK_THRESHOLD
            or not requester.has_packet()
            or len(self._turns) > 1  # this QP's next turn may be a long way off
        )
        if needed:
            self._answer_due = now + self._timers.sack_gap
        return needed

    def _charge(self, requester: Requester, size: int) -> None:
        # The receiver's byte count is rounded and may lag, so an idle QP counts for nothing.
        requester.bytes_in_flight += size
        charge = requester.bytes_in_flight
        if charge < 0 or not requester.packets_in_flight:
            charge = 0
        self.in_flight += charge - requester.bytes_charged
        requester.bytes_charged = charge

    # Replies

    def on_sack(self, requester: Requester, sack: Sack, now: float) -> None:
        cack = self._sent_psn(requester, sack.cack_psn)
        acked_before = requester.cack
        trigger = None
        if not sack.answers_probe:
            trigger_psn = cack + distance(sack.trigger, 0, bits=16)
            trigger = self._transmission(requester, trigger_psn, sack)
        newly = requester.acknowledge(cack, cack + sack.bitmap_offset, sack.bitmap)
        if not sack.answers_probe and trigger_psn in requester.unacked:
            newly += requester.acknowledge(cack, trigger_psn, 1)

        units = max(0, distance(sack.received_units, requester.received_units))
        requester.received_units += units
        self._settle(requester, newly, units * BYTE_COUNT_UNIT)
        if requester.cack > acked_before:
            self._note_progress(requester, now)
        elif newly:
            requester.timer_started = now

        rtt = self._timers.since(sack.timestamp, now)
        marked = sack.advice == Advice.SKIP_ONCE
        self._context.counters.marked += marked
        self._answer_due = now + self._timers.sack_gap
        self.control.on_sack(
            Feedback(
                now, units * BYTE_COUNT_UNIT, rtt, marked, self.in_flight,
                sack.penalty, sack.restore_window,
            )
        )  # fmt: skip
        self._after_sack(requester, sack, trigger, rtt, now)
        self.wake(requester)

    def on_nack(self, requester: Requester, nack: Nack, now: float) -> None:
        fail = self._requesters[requester]
        if nack.reason == NackReason.UNEXP_EVENT:
            cause = f"h{self._peer} met an unexpected event and NACKed"
            return fail(Status.REMOTE_OPERATIONAL_ERROR, cause, now)
        if nack.reason not in _RETRIABLE:
            raise BadFrame("reserved NACK reason")
        if nack.reason in _TRIMS:
            requester.trimmed += 1
            self._context.counters.trimmed += 1
        sent = self._transmission(requester, requester.unwrap(nack.psn), nack)
        if sent is None or not sent.in_flight:
            return
        sent.nacks += 1
        if sent.nacks > requester.retries.limit:
            cause = f"h{self._peer} NACKed one packet {sent.nacks} times"
            return fail(Status.RETRY_EXCEEDED, f"{cause} ({NackReason(nack.reason).name})", now)
        requester.timeouts, requester.timer_started = 0, now
        self.deadline = min(self.deadline, requester.deadline)
        if nack.reason in _TRIMS:
            self._resend(sent)
            self.control.on_trim(now, sent.size, self.in_flight)
            self._after_trim(sent, nack.reason == NackReason.TRIMMED_LASTHOP, now)
        else:
            self.give_up_on(sent, now)

    def on_ack(self, requester: Requester, ack: Ack, now: float) -> None:
        if ack.syndrome != Syndrome.ACK and ack.syndrome not in _NAKS:
            raise BadFrame("reserved syndrome")
        psn = self._sent_psn(requester, ack.psn)
        self._complete(requester, psn if ack.syndrome == Syndrome.ACK else psn - 1, now)
        if ack.syndrome in _NAKS and requester in self._requesters:
            status, cause = _NAKS[ack.syndrome]
            self._requesters[requester](status, f"h{self._peer} refused {cause}", now)

    def _complete(self, requester: Requester, psn: int, now: float) -> None:
        self._settle(requester, requester.acknowledge(psn), 0)
        if requester.complete(psn):
            self._note_progress(requester, now)
        self.wake(requester)

    @staticmethod
    def _sent_psn(requester: Requester, wire_psn: int) -> int:
        psn = requester.unwrap(wire_psn)
        if psn >= requester.next_psn:
            raise BadFrame("acknowledges what was never sent")
        return psn

    @staticmethod
    def _transmission(requester: Requester, psn: int, reply: Sack | Nack) -> Sent | None:
        """The latest transmission of a PSN, if that is the one which the reply answers."""
        sent = requester.unacked.get(psn)
        matches = sent and (sent.stamp, sent.resent) == (reply.timestamp, reply.resent)
        return sent if matches else None

    def _settle(self, requester: Requester, acked: list[Sent], received_bytes: int) -> None:
        for sent in acked:
            if sent.in_flight:
                sent.in_flight = False
                requester.packets_in_flight -= 1
            else:
                received_bytes -= sent.size  # it was taken off already, when given up for lost
        self._charge(requester, -received_bytes)

    # Loss

    def give_up_on(self, sent: Sent, now: float) -> None:
        if sent.in_flight:
            self._resend(sent)
            self.control.on_loss(now, sent.size, self.in_flight)

    def _resend(self, sent: Sent) -> None:
        requester = sent.requester
        sent.in_flight = False
        requester.packets_in_flight -= 1
        self._charge(requester, -sent.size)
        requester.to_resend.append(sent)
        self.wake(requester)

    def on_timer(self, now: float) -> None:
        self.deadline = NEVER
        for requester in list(self._requesters):
            if requester.messages and requester.progress_at == NEVER:
                requester.progress_at = requester.timer_started = now
            if requester.deadline <= now:
                self._time_out(requester, now)
            self.deadline = min(self.deadline, requester.deadline)

    def _note_progress(self, requester: Requester, now: float) -> None:
        requester.note_progress(now)
        self.deadline = min(self.deadline, requester.deadline)

    def _time_out(self, requester: Requester, now: float) -> None:
        waited, retries = now - requester.progress_at, requester.retries
        if now >= requester.progress_at + retries.give_up or requester.timeouts >= retries.limit:
            cause = f"nothing got through to h{self._peer} for {format_duration(waited)}"
            return self._requesters[requester](Status.RETRY_EXCEEDED, cause, now)
        requester.timeouts += 1
        requester.timer_started = now
        self._context.counters.timeouts += 1
        for psn in sorted(requester.unacked):
            self.give_up_on(requester.unacked[psn], now)
        self._ask_for_ack(requester, now)

    def _ask_for_ack(self, requester: Requester, now: float) -> None:
        """Everything has arrived but the ACK was lost: a duplicate brings another."""
        if requester.messages and requester.messages[0].last_psn <= requester.cack:
            message = requester.messages[0]
            paths = (self._choose_path(plane, None, now) for plane in self._planes_by_chance())
            if path := next(filter(None, paths), None):
                packet = requester.packet(message, message.last_psn, True, self._timers.stamp(now))
                self._context.send(path.plane, path.envelope.wrap(packet, self.DSCPS[True]), now)

    def _planes_by_chance(self) -> list[int]:
        return self._context.rng.sample(list(self._context.ports), len(self._context.ports))
