"""The receiving half of a QP: which PSNs have arrived, and the replies that say so."""

from collections import deque
from collections.abc import Callable

from mrclab.host_agent.context import Context
from mrclab.host_agent.packets import (
    BYTE_COUNT_UNIT,
    ENDS_MESSAGE,
    MPR_UNIT,
    NOMINAL_HEADER,
    PSN_MASK,
    SACK_BITS,
    Ack,
    Advice,
    Nack,
    NackReason,
    Probe,
    Sack,
    Syndrome,
    Unsupported,
    Write,
    distance,
)
from mrclab.host_agent.placement import Placement
from mrclab.host_agent.wire import Arrival
from mrclab.topo.frames import Dscp

SACK_THRESHOLD = 16_384
MIN_COUNTED_SIZE = 1024

Reply = Ack | Sack | Nack
_NO_REPLY: tuple[Reply, ...] = ()


class Responder:
    """PSNs here grow without bound; only the wire's wrap at 24 bits."""

    def __init__(
        self,
        context: Context,
        number: int,
        remote_number: int,
        first_psn: int,
        receives: deque[int],
        on_receive: Callable[[int, int, int], None],
        on_error: Callable[[Syndrome], None],
    ) -> None:
        self._context = context
        self._number = number
        self._remote_number = remote_number
        self._receives = receives
        self._on_receive = on_receive
        self._on_error = on_error
        self._placement = Placement(context.memory, context.fabric.mtu)
        self._window = context.fabric.transport.receive_window * MPR_UNIT
        self._immediate_slots = context.fabric.transport.max_imm

        self._cack = self._lowest_unsacked = first_psn - 1
        self._arrived = 0  # bit i stands for PSN cack + 1 + i
        self._ends: dict[int, tuple[int, int, int | None]] = {}  # MSN, length and immediate
        self._faults: dict[int, Syndrome] = {}
        self._completed = 0
        self._received_bytes = 0
        self._bytes_since_sack = 0
        self._owes_sack = False
        self._nak: Ack | None = None

        self.penalty = 0
        self.refusals: tuple[NackReason, int] = (NackReason.NO_RESOURCE, 0)
        """A shortage to act out: the reason to NACK with, and for how many more packets."""
        self.payload_bytes = 0

    def on_write(self, write: Write, arrival: Arrival, plane: int) -> tuple[Reply, ...]:
        if self._nak:
            return (self._nak,)
        if arrival.trimmed:
            self._context.counters.trims_received += 1
            last_hop = arrival.dscp == Dscp.TRIMMED_LAST_HOP
            reason = NackReason.TRIMMED_LASTHOP if last_hop else NackReason.TRIMMED
            return (self._nack(write, arrival, reason),)
        ahead = distance(write.psn, self._cack + 1)
        psn = self._cack + 1 + ahead
        if ahead >= self._window:
            return (self._nack(write, arrival, NackReason.PSN_OOR_WINDOW),)
        if ahead < 0 or self._arrived >> ahead & 1:
            return self._sack(write, arrival, psn), self._ack(self._cack, Syndrome.ACK)
        if self.refusals[1]:
            self.refusals = self.refusals[0], self.refusals[1] - 1
            return (self._nack(write, arrival, self.refusals[0]),)

        size = len(write.payload)
        if fault := self._accept(write, psn):
            self._faults[psn] = fault
        else:
            self.payload_bytes += size
            self._context.ports[plane].counters.payload_received += size
        self._received_bytes += arrival.udp_length + NOMINAL_HEADER
        self._bytes_since_sack += size if size > MIN_COUNTED_SIZE else MIN_COUNTED_SIZE
        acks = self._record(ahead)

        # A packet with AR may have overtaken others, and they too must be answered.
        caught_up = self._owes_sack and not self._arrived
        self._owes_sack = (self._owes_sack or write.ack_request) and bool(self._arrived)
        urgent = write.ack_request or write.resent or arrival.marked or caught_up
        if urgent or self._bytes_since_sack > SACK_THRESHOLD:
            return self._sack(write, arrival, psn), *acks
        if ahead and psn < self._lowest_unsacked:
            self._lowest_unsacked = psn
        return acks

    def on_probe(self, probe: Probe, arrival: Arrival) -> tuple[Reply, ...]:
        return (self._nak or self._sack(probe, arrival, 0),)

    def on_unsupported(self, request: Unsupported) -> tuple[Reply, ...]:
        if self._nak:
            return (self._nak,)
        ahead = distance(request.psn, self._cack + 1)
        if not 0 <= ahead < self._window or self._arrived >> ahead & 1:
            return _NO_REPLY
        self._faults[self._cack + 1 + ahead] = Syndrome.INVALID_REQUEST
        return self._record(ahead)

    def close(self) -> None:
        """The QP has failed: refuse all further requests, so that the peer learns of it."""
        self._nak = self._nak or self._ack(self._cack + 1, Syndrome.REMOTE_OPERATIONAL_ERROR)

    def _accept(self, write: Write, psn: int) -> Syndrome | None:
        if write.immediate is not None and not self._immediate_slots:
            return Syndrome.INVALID_REQUEST
        if fault := self._placement.place(write):
            return fault
        if write.opcode in ENDS_MESSAGE:
            self._ends[psn] = write.msn, write.message_length, write.immediate
            self._immediate_slots -= write.immediate is not None
        return None

    def _record(self, ahead: int) -> tuple[Reply, ...]:
        """Note an arrival. Messages, and errors too, take effect once all before them are in."""
        self._arrived |= 1 << ahead
        completed_before = self._completed
        while self._arrived & 1:
            psn = self._cack + 1
            fault = self._faults.get(psn) or (self._complete(psn) if psn in self._ends else None)
            if fault:
                self._nak = self._ack(psn, fault)
                self._placement.undo()
                self._on_error(fault)
                return (self._nak,)
            self._cack = psn
            self._arrived >>= 1
        if self._completed == completed_before:
            return _NO_REPLY
        return (self._ack(self._cack, Syndrome.ACK),)

    def _complete(self, psn: int) -> Syndrome | None:
        msn, length, immediate = self._ends.pop(psn)
        self._placement.forget(msn)
        if immediate is not None:
            if not self._receives:
                return Syndrome.REMOTE_OPERATIONAL_ERROR
            self._immediate_slots += 1
            self._on_receive(self._receives.popleft(), length, immediate)
        self._completed += 1
        return None

    def _ack(self, psn: int, syndrome: Syndrome) -> Ack:
        return Ack(self._remote_number, psn & PSN_MASK, syndrome, self._completed & PSN_MASK)

    def _nack(self, write: Write, arrival: Arrival, reason: NackReason) -> Nack:
        return Nack(
            self._remote_number, self._number, write.resent, reason, arrival.ev, write.psn,
            write.timestamp,
        )  # fmt: skip

    def _sack(self, request: Write | Probe, arrival: Arrival, psn: int) -> Sack:
        cack, highest = self._cack, self._cack + self._arrived.bit_length()
        start = max(self._lowest_unsacked, cack)  # which stands for moving it up with each packet
        if start + SACK_BITS >= highest:
            start = max(highest - SACK_BITS, cack)
        self._lowest_unsacked = start + SACK_BITS
        self._bytes_since_sack = 0
        is_probe = isinstance(request, Probe)
        return Sack(
            qp=self._remote_number,
            responder_qp=self._number,
            resent=isinstance(request, Write) and request.resent,
            advice=Advice.SKIP_ONCE if arrival.marked else Advice.NONE,
            answers_probe=is_probe,
            trigger=request.id if isinstance(request, Probe) else max(psn - cack, -0x8000) & 0xFFFF,
            ev=arrival.ev,
            cack_psn=cack & PSN_MASK,
            mpr=0,
            bitmap_offset=start - cack,
            bitmap=(self._arrived << 1 | 1) >> start - cack & (1 << SACK_BITS) - 1,
            timestamp=request.timestamp,
            out_of_order=self._arrived.bit_count(),
            restore_window=True,
            penalty=self.penalty,
            received_units=-(-self._received_bytes // BYTE_COUNT_UNIT) & PSN_MASK,
        )
