"""The packets of MRC 1.0, from the BTH on. `wire` puts them into frames and takes them out."""

from dataclasses import dataclass
from enum import IntEnum
from struct import Struct

PSN_MASK = 0xFF_FFFF
ENDPOINT_QP = 2
SACK_BITS = 64
MPR_UNIT = 128
BYTE_COUNT_UNIT = 256
NOMINAL_HEADER = 40  # congestion control counts a packet as its UDP length plus this

_PARTITION = 0xFFFF
_AR, _RTX, _TS = 0x80 << 24, 0x20 << 24, 0x10 << 24  # in the BTH's last word, with the PSN
_OWN_TICKS, _HAS_TIMESTAMP = 0x8000, 1
_NACK_HAS_TIMESTAMP = 2 << 4

_BTH_FORMAT = "!BBHII"
BTH = Struct(_BTH_FORMAT)
_WRITE = Struct(_BTH_FORMAT + "HH" + "HH" + "QII")  # with METH, TSETH and RETH
_TSETH_AT = 16
_WORD = Struct("!I")
_ACK = Struct(_BTH_FORMAT + "I")
_SACK = Struct(_BTH_FORMAT + "HHIHHIBBhQ" + "HHI")
_NACK = Struct(_BTH_FORMAT + "2xBxIHHIB1xH")
_PROBE = Struct(_BTH_FORMAT + "4xH2xHHHH")
_ENDPOINT_REQUEST = Struct(_BTH_FORMAT + "H2xI4xHH")
_ENDPOINT_RESPONSE = Struct(_BTH_FORMAT + "H26xH6x")


class Opcode(IntEnum):
    WRITE_FIRST = 0xC6
    WRITE_MIDDLE = 0xC7
    WRITE_LAST = 0xC8
    WRITE_LAST_IMM = 0xC9
    WRITE_ONLY = 0xCA
    WRITE_ONLY_IMM = 0xCB
    ACK = 0xD1
    ENDPOINT_REQUEST = 0xD8
    ENDPOINT_RESPONSE = 0xD9
    SACK = 0xDC
    NACK = 0xDD
    PROBE = 0xDE


WRITES = frozenset(range(Opcode.WRITE_FIRST, Opcode.WRITE_ONLY_IMM + 1))
WITH_IMMEDIATE = frozenset({Opcode.WRITE_LAST_IMM, Opcode.WRITE_ONLY_IMM})
BEGINS_MESSAGE = frozenset({Opcode.WRITE_FIRST, Opcode.WRITE_ONLY, Opcode.WRITE_ONLY_IMM})
ENDS_MESSAGE = WRITES - {Opcode.WRITE_FIRST, Opcode.WRITE_MIDDLE}


class Syndrome(IntEnum):
    ACK = 0x1F
    SEQUENCE_ERROR = 0x60  # the baseline's; MRC has no use for it
    INVALID_REQUEST = 0x61
    REMOTE_ACCESS_ERROR = 0x62
    REMOTE_OPERATIONAL_ERROR = 0x63


class NackReason(IntEnum):
    TRIMMED = 0x01
    TRIMMED_LASTHOP = 0x02
    NO_BITMAP = 0x06
    NO_PKT_BUFFER = 0x07
    NO_RESOURCE = 0x0A
    PSN_OOR_WINDOW = 0x0B
    UNEXP_EVENT = 0x19


class Advice(IntEnum):
    """A SACK's `m` field: what the sender should do with the EV that it echoes."""

    NONE = 0
    SKIP_ONCE = 1
    ALWAYS_SKIP = 2


class EndpointOp(IntEnum):
    PORT_STATUS = 0
    EV_PROBE = 1


def distance(later: int, earlier: int, bits: int = 24) -> int:
    """The signed difference of two counters that wrap."""
    half = 1 << bits - 1
    return (later - earlier + half) % (half << 1) - half


@dataclass(slots=True)
class Write:
    opcode: int
    qp: int
    psn: int
    ack_request: bool
    resent: bool
    rqmsn: int
    msn: int
    timestamp: int
    own_ticks: bool
    address: int
    key: int
    message_length: int
    immediate: int | None
    payload: bytes | memoryview

    def pack(self) -> bytes:
        """The headers alone: the payload is copied once, straight into the frame."""
        headers = _WRITE.pack(
            self.opcode, (-len(self.payload) & 3) << 4, _PARTITION, self.qp,
            self.ack_request * _AR | self.resent * _RTX | _TS | self.psn,
            self.rqmsn, self.msn,
            self.timestamp, self.own_ticks * _OWN_TICKS | _HAS_TIMESTAMP,
            self.address, self.key, self.message_length,
        )  # fmt: skip
        return headers if self.immediate is None else headers + _WORD.pack(self.immediate)

    @classmethod
    def unpack(cls, body: memoryview, trimmed: bool = False) -> "Write":
        """Of a trimmed packet only the BTH, METH and TSETH are sure to be left."""
        headers: bytes | memoryview = body
        offset = _WRITE.size
        if not body[8] << 24 & _TS:  # read it as if it had a TSETH of zeros
            headers = bytes(body[:_TSETH_AT]) + bytes(4) + body[_TSETH_AT : _WRITE.size]
            offset -= 4
        if trimmed and len(headers) >= _TSETH_AT + 4:
            headers = bytes(headers[: _TSETH_AT + 4]).ljust(_WRITE.size, b"\0")
            offset = len(body)
        opcode, flags, _, qp, last, rqmsn, msn, timestamp, ticks, address, key, length = (
            _WRITE.unpack_from(headers)
        )
        immediate = None
        if opcode in WITH_IMMEDIATE and not trimmed:
            (immediate,) = _WORD.unpack_from(body, offset)
            offset += _WORD.size
        return cls(
            opcode, qp & PSN_MASK, last & PSN_MASK, last & _AR != 0, last & _RTX != 0, rqmsn, msn,
            timestamp, ticks & _OWN_TICKS != 0, address, key, length, immediate,
            body[offset : len(body) - (flags >> 4 & 3)],
        )  # fmt: skip


@dataclass(slots=True)
class Ack:
    """A transport ACK or NAK: the outcome of messages, where a SACK only proves arrival."""

    qp: int
    psn: int
    syndrome: int
    msn: int

    def pack(self) -> bytes:
        return _ACK.pack(
            Opcode.ACK, 0, _PARTITION, self.qp, self.psn, self.syndrome << 24 | self.msn
        )

    @classmethod
    def unpack(cls, body: memoryview) -> "Ack":
        _, _, _, qp, psn, aeth = _ACK.unpack_from(body)
        return cls(qp & PSN_MASK, psn & PSN_MASK, aeth >> 24, aeth & PSN_MASK)


@dataclass(slots=True)
class Sack:
    qp: int
    responder_qp: int
    resent: bool
    advice: int
    answers_probe: bool
    trigger: int
    """The triggering packet's PSN less `cack_psn`, or the id of the probe; 16 bits."""
    ev: int
    cack_psn: int
    mpr: int
    bitmap_offset: int
    bitmap: int
    timestamp: int
    out_of_order: int
    restore_window: bool
    penalty: int
    received_units: int

    def pack(self) -> bytes:
        return _SACK.pack(
            Opcode.SACK, 0, _PARTITION, self.qp,
            self.resent * _RTX | (0 if self.answers_probe else self.cack_psn),
            self.advice << 5 | self.answers_probe << 1, self.trigger, self.ev,
            self.qp & 0xFFFF, self.responder_qp & 0xFFFF, self.cack_psn,
            0, self.mpr, self.bitmap_offset, self.bitmap,
            self.timestamp, self.out_of_order,
            self.restore_window << 31 | self.penalty << 24 | self.received_units,
        )  # fmt: skip

    @classmethod
    def unpack(cls, body: memoryview) -> "Sack":
        (
            _, _, _, qp, last, flags, trigger, ev, _, responder, cack, _, mpr, offset, bitmap,
            timestamp, out_of_order, state,
        ) = _SACK.unpack_from(body)  # fmt: skip
        return cls(
            qp & PSN_MASK, responder, bool(last & _RTX), flags >> 5 & 3, bool(flags & 2), trigger,
            ev, cack & PSN_MASK, mpr, offset, bitmap, timestamp, out_of_order & 0x7FFF,
            bool(state >> 31), state >> 24 & 0x7F, state & PSN_MASK,
        )  # fmt: skip


@dataclass(slots=True)
class Nack:
    qp: int
    responder_qp: int
    resent: bool
    reason: int
    ev: int
    psn: int
    timestamp: int

    def pack(self) -> bytes:
        return _NACK.pack(
            Opcode.NACK, 0, _PARTITION, self.qp, self.resent * _RTX | self.psn,
            self.reason, self.ev, self.qp & 0xFFFF, self.responder_qp & 0xFFFF, self.psn,
            _NACK_HAS_TIMESTAMP, self.timestamp,
        )  # fmt: skip

    @classmethod
    def unpack(cls, body: memoryview) -> "Nack":
        _, _, _, qp, last, reason, ev, _, responder, psn, _, timestamp = _NACK.unpack_from(body)
        resent = bool(last & _RTX)
        return cls(qp & PSN_MASK, responder, resent, reason, ev, psn & PSN_MASK, timestamp)


@dataclass(slots=True)
class Probe:
    """A reliability probe: it asks a QP for a SACK."""

    qp: int
    requester_qp: int
    id: int
    timestamp: int
    own_ticks: bool

    def pack(self) -> bytes:
        return _PROBE.pack(
            Opcode.PROBE, 0, _PARTITION, self.qp, 0,
            self.id, self.requester_qp & 0xFFFF, self.qp & 0xFFFF,
            self.timestamp, self.own_ticks * _OWN_TICKS | _HAS_TIMESTAMP,
        )  # fmt: skip

    @classmethod
    def unpack(cls, body: memoryview) -> "Probe":
        _, _, _, qp, _, probe_id, requester, _, timestamp, flags = _PROBE.unpack_from(body)
        return cls(qp & PSN_MASK, requester, probe_id, timestamp, bool(flags & _OWN_TICKS))


@dataclass(slots=True)
class EndpointRequest:
    """An EV probe or a port status update. It belongs to no QP."""

    id: int
    op: int
    port_mask: int = 0
    timestamp: int = 0

    def pack(self) -> bytes:
        return _ENDPOINT_REQUEST.pack(
            Opcode.ENDPOINT_REQUEST, 0, _PARTITION, ENDPOINT_QP, self.id,
            self.op, self.port_mask, self.timestamp, _HAS_TIMESTAMP if self.timestamp else 0,
        )  # fmt: skip

    @classmethod
    def unpack(cls, body: memoryview) -> "EndpointRequest":
        _, _, _, _, last, op, mask, timestamp, _ = _ENDPOINT_REQUEST.unpack_from(body)
        return cls(last & 0xFFFF, op & 3, mask, timestamp)


@dataclass(slots=True)
class EndpointResponse:
    id: int
    op: int
    timestamp: int = 0

    def pack(self) -> bytes:
        return _ENDPOINT_RESPONSE.pack(
            Opcode.ENDPOINT_RESPONSE, 0, _PARTITION, ENDPOINT_QP, self.id,
            self.op << 2, self.timestamp,
        )  # fmt: skip

    @classmethod
    def unpack(cls, body: memoryview) -> "EndpointResponse":
        _, _, _, _, last, op, timestamp = _ENDPOINT_RESPONSE.unpack_from(body)
        return cls(last & 0xFFFF, op >> 2 & 3, timestamp)


@dataclass(slots=True)
class Unsupported:
    """A request that MRC does not have, such as a Send or a Read."""

    opcode: int
    qp: int
    psn: int

    def pack(self) -> bytes:
        return BTH.pack(self.opcode, 0, _PARTITION, self.qp, self.psn)

    @classmethod
    def unpack(cls, body: memoryview) -> "Unsupported":
        opcode, _, _, qp, last = BTH.unpack_from(body)
        return cls(opcode, qp & PSN_MASK, last & PSN_MASK)


Packet = Write | Ack | Sack | Nack | Probe | EndpointRequest | EndpointResponse | Unsupported
