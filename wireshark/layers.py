"""Scapy layers for MRC 1.0. Importing this module binds them to UDP ports 4791 and 4971.

    stack = encapsulate("fc00:0:3400:3801:3402:3c01::", "fd00::1", "fd00::6", ev=0x1003C001)
    frame = stack / BTH(dqp=17, psn=1) / METH(msn=1) / RETH(dmalen=5) / b"hello"
    Ether(bytes(frame))[BTH].icrc_is_valid()

They share no code with the host agent's codec, so that each checks the other.
"""

# Scapy declares fields in plain class-level lists.
# ruff: noqa: RUF012

import zlib
from enum import IntEnum
from typing import Any

from scapy.contrib import roce
from scapy.fields import (
    BitEnumField,
    BitField,
    ByteEnumField,
    ByteField,
    Field,
    IntField,
    ShortField,
    SignedShortField,
    ThreeBytesField,
    XByteField,
    XIntField,
    XLongField,
    XShortField,
)
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.packet import Packet, Raw, bind_top_down

from mrclab.common.errors import BadInput

ROCE_PORT = 4791
UDP_PORTS = (ROCE_PORT, 4971)
ENDPOINT_QP = 2

_ETHERNET_SIZE = 14
_IPV6_SIZE = 40
_UDP_SIZE = 8
_BTH_SIZE = 12
_ICRC_SIZE = 4
_NACK_SIZE = 36
_PAD_BYTE, _PAD_SHIFT = 1, 4  # in the BTH
_FLAGS_BYTE, _TS_FLAG = 8, 0x10
_RESERVED_BYTE = 4
_PSN_SPACE = 1 << 24
_MRC_OPCODES = range(0xC0, 0xE0)  # 110xxxxx, of which MRC 1.0 uses some


class Opcode(IntEnum):
    """The BTH's opcodes (MRC 1.0, section 6.2.2).

    >>> Opcode((BTH() / SETH()).opcode).name
    'SACK'
    """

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


class NackReason(IntEnum):
    """Why a responder rejected a packet (MRC 1.0, table 7-3).

    >>> NETH(nack_reason=NackReason.NO_BITMAP).sprintf("%nack_reason%")
    'NO_BITMAP'
    """

    TRIMMED = 0x01
    TRIMMED_LASTHOP = 0x02
    NO_BITMAP = 0x06
    NO_PKT_BUFFER = 0x07
    NO_RESOURCE = 0x0A
    PSN_OOR_WINDOW = 0x0B
    UNEXP_EVENT = 0x19


class Syndrome(IntEnum):
    """What an AETH says: an ACK, or a kind of NAK (MRC 1.0, section 6.4).

    >>> Syndrome(AETH(bytes.fromhex("62000001")).syndrome).name
    'REMOTE_ACCESS_ERROR'
    """

    ACK = 0x1F
    SEQUENCE_ERROR = 0x60
    INVALID_REQUEST = 0x61
    REMOTE_ACCESS_ERROR = 0x62
    REMOTE_OPERATIONAL_ERROR = 0x63


class EndpointOp(IntEnum):
    """What an endpoint request is for (MRC 1.0, table 7-21).

    >>> EndpointOp(ERTH().op).name
    'EV_PROBE'
    """

    PORT_STATUS = 0
    EV_PROBE = 1


def _timestamp_fields() -> list[Any]:
    return [
        ShortField("tx_timestamp", 0),
        BitField("tsr", 0, 1),
        BitField("reserved_ts", 0, 11),
        BitField("ftype", 1, 4),
    ]


class _Header(Packet):
    """An MRC header. The BTH alone decides which header follows which."""

    def guess_payload_class(self, payload: bytes) -> type[Packet]:
        bth: Packet | None = self
        while bth is not None and not isinstance(bth, BTH):
            bth = bth.underlayer
        if bth is None:
            return Raw
        chain = bth.header_chain()
        following = chain[chain.index(type(self)) + 1 :]
        # Part of a header stays raw: Scapy would fill the rest in with defaults.
        if following and len(payload) >= _SIZES[following[0]]:
            return following[0]
        return Raw


class METH(_Header):
    """The message header, first after the BTH of a write (MRC 1.0, table 6-9).

    `msn` numbers the requester's messages, and `rqmsn` only those with immediate data.

    >>> bytes(METH(rqmsn=1, msn=2)).hex()
    '00010002'
    """

    name = "MRC METH"
    fields_desc = [ShortField("rqmsn", 0), ShortField("msn", 0)]


class TSETH(_Header):
    """The timestamp header, which a SACK or NACK echoes (MRC 1.0, table 6-7).

    `tx_timestamp` is in ticks of 128 ns, or with `tsr` set in the sender's own unit.

    >>> write = BTH(bytes(BTH() / METH() / TSETH(tx_timestamp=500) / RETH()))
    >>> write.ts, write[TSETH].tx_timestamp
    (1, 500)
    """

    name = "MRC TSETH"
    fields_desc = _timestamp_fields()


class RETH(_Header):
    """The RDMA header, which is in every packet of a write (MRC 1.0, table 6-5).

    `va` is where this packet's payload goes, `r_key` is the memory region's key, and `dmalen`
    is the length of the whole message.

    >>> write = BTH() / METH() / RETH(va=0x1000, r_key=7, dmalen=5) / b"hello"
    >>> BTH(bytes(write))[RETH].load
    b'hello'
    """

    name = "MRC RETH"
    fields_desc = [XLongField("va", 0), XIntField("r_key", 0), IntField("dmalen", 0)]


class ImmDt(_Header):
    """Immediate data: 32 bits that the responder hands over in a receive completion.

    >>> write = BTH(opcode=Opcode.WRITE_ONLY_IMM) / METH() / RETH() / ImmDt(imm=42)
    >>> BTH(bytes(write))[ImmDt].imm
    42
    """

    name = "MRC ImmDt"
    fields_desc = [XIntField("imm", 0)]


class AETH(_Header):
    """The header of an ACK or NAK (MRC 1.0, section 6.4). `msn` counts completed messages.

    >>> (BTH(dqp=17, psn=9) / AETH(msn=3))[BTH].mysummary()
    'MRC ACK dqp=17 psn=9'
    """

    name = "MRC AETH"
    fields_desc = [
        ByteEnumField("syndrome", Syndrome.ACK.value, Syndrome),
        ThreeBytesField("msn", 0),
    ]


class SETH(_Header):
    """The header of a selective acknowledgement, or SACK (MRC 1.0, table 7-15).

    Every PSN up to and including `cack_psn` has arrived. `sack_bitmap` marks later ones, from
    `cack_psn + sack_offset` on. `entropy` is the EV of the packet that brought the SACK, and `m`
    is advice on that EV. `pr` marks the answer to a reliability probe.

    >>> SETH(cack_psn=100, sack_offset=2, sack_bitmap=0b101).bitmap_psns()
    [102, 104]
    """

    name = "MRC SETH"
    fields_desc = [
        BitField("reserved1", 0, 9),
        BitEnumField("m", 0, 2, {0: "NONE", 1: "SKIP_ONCE", 2: "ALWAYS_SKIP"}),
        BitField("reserved2", 0, 3),
        BitField("pr", 0, 1),
        BitField("reserved3", 0, 1),
        SignedShortField("ack_psn_offset", 0),
        XIntField("entropy", 0),
        ShortField("spdcid", 0),
        ShortField("dpdcid", 0),
        ByteField("reserved4", 0),
        ThreeBytesField("cack_psn", 0),
        BitField("cc_type", 0, 4),
        BitField("cc_fl", 0, 4),
        ByteField("mpr", 0),
        SignedShortField("sack_offset", 0),
        XLongField("sack_bitmap", 0),
    ]

    def bitmap_psns(self) -> list[int]:
        """The PSNs that the bitmap marks as arrived."""
        first = self.cack_psn + self.sack_offset
        return [(first + bit) % _PSN_SPACE for bit in range(64) if self.sack_bitmap >> bit & 1]


class CCState(_Header):
    """What a SACK tells congestion control, after its SETH (MRC 1.0, table 7-13).

    `ooo_count` is the packets held out of order, `rcvd_bytes` a running total in units of 256
    bytes, and `rcv_cwnd_pen` the responder's request for a smaller window.

    >>> sack = BTH(bytes(BTH() / SETH() / CCState(rcvd_bytes=16)))
    >>> 256 * sack[CCState].rcvd_bytes
    4096
    """

    name = "MRC CC_STATE"
    fields_desc = [
        ShortField("tx_timestamp", 0),
        BitField("reserved", 0, 1),
        BitField("ooo_count", 0, 15),
        BitField("restore_cwnd", 0, 1),
        BitField("rcv_cwnd_pen", 0, 7),
        ThreeBytesField("rcvd_bytes", 0),
    ]


class NETH(_Header):
    """The header of a NACK, which rejects one packet (MRC 1.0, table 7-17).

    `nack_psn` and `entropy` are that packet's PSN and EV.

    >>> nack = BTH(bytes(BTH() / NETH(nack_psn=7)))
    >>> nack[NETH].sprintf("PSN %nack_psn%: %nack_reason%")
    'PSN 7: TRIMMED'
    """

    name = "MRC NETH"
    fields_desc = [
        ShortField("reserved1", 0),
        ByteEnumField("nack_reason", NackReason.TRIMMED.value, NackReason),
        XByteField("vendor_info", 0),
        XIntField("entropy", 0),
        ShortField("spdcid", 0),
        ShortField("dpdcid", 0),
        ByteField("reserved2", 0),
        ThreeBytesField("nack_psn", 0),
        BitField("cc_type", 2, 4),
        BitField("cc_fl", 0, 4),
        ByteField("reserved3", 0),
        ShortField("tx_timestamp", 0),
    ]


class PETH(_Header):
    """The header of a reliability probe, which asks for a SACK (MRC 1.0, table 7-19).

    The SACK returns `probe_id` in its `ack_psn_offset`.

    >>> probe = BTH(bytes(BTH(dqp=17) / PETH(probe_id=5)))
    >>> Opcode(probe.opcode).name, probe[PETH].probe_id
    ('PROBE', 5)
    """

    name = "MRC PETH"
    fields_desc = [
        ThreeBytesField("reserved1", 0),
        XByteField("vendor_info", 0),
        ShortField("probe_id", 0),
        ShortField("reserved2", 0),
        ShortField("spdcid", 0),
        ShortField("dpdcid", 0),
        *_timestamp_fields(),
    ]


class ERTH(_Header):
    """The header of an endpoint request: an EV probe or a port status (MRC 1.0, table 7-21).

    `port_status_mask` has a 1 for each usable port of the sender.

    >>> request = BTH() / ERTH(op=EndpointOp.PORT_STATUS, port_status_mask=0b1101)
    >>> request.dqp == ENDPOINT_QP
    True
    """

    name = "MRC ERTH"
    fields_desc = [
        BitField("reserved1", 0, 14),
        BitEnumField("op", EndpointOp.EV_PROBE.value, 2, EndpointOp),
        ByteField("reserved2", 0),
        XByteField("vendor_info", 0),
        XIntField("port_status_mask", 0),
        IntField("reserved3", 0),
        *_timestamp_fields(),
    ]


class EETH(_Header):
    """The header of the response to an endpoint request (MRC 1.0, table 7-23).

    >>> Opcode((BTH() / EETH(op=EndpointOp.EV_PROBE)).opcode).name
    'ENDPOINT_RESPONSE'
    """

    name = "MRC EETH"
    fields_desc = [
        BitField("reserved1", 0, 12),
        BitEnumField("op", EndpointOp.EV_PROBE.value, 2, EndpointOp),
        BitField("reserved2", 0, 210),
        ShortField("tx_timestamp", 0),
        BitField("reserved3", 0, 48),
    ]


class _DetachedField(Field[Any, Any]):
    """A field of the BTH that is not among its 12 bytes; the BTH reads and writes it itself."""

    def addfield(self, pkt: Packet, s: bytes, val: Any) -> bytes:
        return s

    def getfield(self, pkt: Packet, s: bytes) -> tuple[bytes, Any]:
        return s, self.default


class BTH(_Header):
    """The base transport header, which also owns the padding and ICRC at the packet's end.

    `pad`, `ts` and `icrc` are computed when left as None, and `opcode` follows the next layer.
    `truncated` means that the packet's end is missing, through a trim or a snap length.

    >>> from scapy.layers.l2 import Ether
    >>> stack = encapsulate("fc00:0:3400:3801:3402:3c01::", "fd00::1", "fd00::6", ev=0x1003C001)
    >>> frame = stack / BTH(dqp=17, psn=1) / METH(msn=1) / RETH(dmalen=5) / b"hello"
    >>> bth = Ether(bytes(frame))[BTH]
    >>> bth.pad, hex(bth.ev), bth.icrc_is_valid()
    (3, '0x1003c001', True)
    """

    name = "MRC BTH"
    fields_desc = [
        ByteEnumField("opcode", Opcode.WRITE_ONLY.value, Opcode),
        BitField("se", 0, 1),
        BitField("mig", 0, 1),
        BitField("pad", None, 2),
        BitField("tver", 0, 4),
        XShortField("p_key", 0xFFFF),
        ByteField("reserved1", 0),
        ThreeBytesField("dqp", 0),
        BitField("a", 0, 1),
        BitField("reserved2", 0, 1),
        BitField("rtx", 0, 1),
        BitField("ts", None, 1),
        BitField("reserved3", 0, 4),
        ThreeBytesField("psn", 0),
        _DetachedField("pad_bytes", None),
        _DetachedField("icrc", None),
        _DetachedField("truncated", False),
    ]

    @classmethod
    def dispatch_hook(cls, _pkt: bytes | None = None, *args: Any, **kwargs: Any) -> type[Packet]:
        """Leave opcodes outside MRC's range to Scapy's own RoCE layer."""
        if not _pkt or (len(_pkt) >= _BTH_SIZE and _pkt[0] in _MRC_OPCODES):
            return cls
        on_roce_port = getattr(kwargs.get("_underlayer"), "dport", None) == ROCE_PORT
        return roce.BTH if on_roce_port and len(_pkt) >= _BTH_SIZE + _ICRC_SIZE else Raw

    @property
    def ev(self) -> int:
        """The entropy value: the inner flow label's low half, then the UDP source port."""
        ip, udp = self._ip_and_udp()
        flow_label = ip.fl if isinstance(ip, IPv6) else 0
        return int((flow_label & 0xFFFF) << 16 | udp.sport)

    def icrc_is_valid(self) -> bool:
        """Whether the packet has its ICRC, and the right one."""
        if self.truncated:
            return False
        packet = bytes(self)
        return packet[-_ICRC_SIZE:] == self._compute_icrc(packet[:-_ICRC_SIZE])

    def header_chain(self) -> list[type[Packet]]:
        """The headers that this opcode calls for, in order, from the BTH on."""
        if not Opcode.WRITE_FIRST <= self.opcode <= Opcode.WRITE_ONLY_IMM:
            return [BTH, *_CONTROL_HEADERS.get(self.opcode, ())]
        chain: list[type[Packet]] = [BTH, METH, TSETH, RETH] if self.ts else [BTH, METH, RETH]
        if self.opcode in (Opcode.WRITE_LAST_IMM, Opcode.WRITE_ONLY_IMM):
            chain.append(ImmDt)
        return chain

    def do_dissect(self, s: bytes) -> bytes:
        """For Scapy: read the header, and take the padding and ICRC off the payload."""
        rest = super().do_dissect(s)
        # Without the cache, post_build() runs and puts the packet's end back.
        self.raw_packet_cache = None
        trailer = self.pad + _ICRC_SIZE
        self.truncated = len(s) < self._whole_size() or len(rest) < trailer
        if self.truncated:
            return rest
        self.pad_bytes = rest[-trailer:-_ICRC_SIZE]
        self.icrc = int.from_bytes(rest[-_ICRC_SIZE:], "little")
        return rest[:-trailer]

    def post_build(self, pkt: bytes, pay: bytes) -> bytes:
        """For Scapy: fill in `pad` and `ts`, and put the padding and ICRC after the payload."""
        header = bytearray(pkt)
        pad = -len(pay) % 4 if self.pad is None else self.pad
        header[_PAD_BYTE] |= pad << _PAD_SHIFT
        if self.ts is None and self.haslayer(TSETH):
            header[_FLAGS_BYTE] |= _TS_FLAG
        packet = bytes(header) + pay
        if self.truncated:
            return packet
        packet += (self.pad_bytes or b"").ljust(pad, b"\0")[:pad]
        if self.icrc is not None:
            return packet + int(self.icrc).to_bytes(_ICRC_SIZE, "little")
        # Scapy also builds layers on their own, where there is nothing to compute it from.
        return packet + (self._compute_icrc(packet) if self._is_in_udp() else bytes(_ICRC_SIZE))

    def mysummary(self) -> str:
        """For Scapy: this layer's part of a packet's `summary()`."""
        summary = self.sprintf("MRC %opcode% dqp=%dqp% psn=%psn%")
        return summary + " truncated" if self.truncated else summary

    def _whole_size(self) -> int:
        """From the BTH to the ICRC, as sent; 0 if nothing tells."""
        # The NACK of a trimmed packet states that packet's UDP length, not its own.
        if self.opcode == Opcode.NACK:
            return _NACK_SIZE
        return int(self.underlayer.len) - _UDP_SIZE if isinstance(self.underlayer, UDP) else 0

    def _is_in_udp(self) -> bool:
        udp = self.underlayer
        return isinstance(udp, UDP) and isinstance(udp.underlayer, IP | IPv6)

    def _ip_and_udp(self) -> tuple[Packet, Packet]:
        udp = self.underlayer
        if udp is None or udp.underlayer is None or not self._is_in_udp():
            raise BadInput("this BTH is not inside IP and UDP", "stack it on encapsulate(...)")
        return udp.underlayer, udp

    def _compute_icrc(self, packet: bytes) -> bytes:
        """The ICRC of `packet`, which runs from the BTH to the end of the padding.

        As in RoCEv2, fields that a network may change count as ones (MRC 1.0, section 6.2.2.1).
        """
        ip, udp = self._ip_and_udp()
        masked = ip.copy()
        masked.remove_payload()
        if isinstance(masked, IPv6):
            masked.tc, masked.fl, masked.hlim = 0xFF, 0xFFFFF, 0xFF
        else:
            masked.tos, masked.ttl, masked.chksum = 0xFF, 0xFF, 0xFFFF
        masked /= UDP(sport=udp.sport, dport=udp.dport, len=udp.len, chksum=0xFFFF)
        transport = bytearray(packet)
        transport[_RESERVED_BYTE] = 0xFF
        # The ICRC's own bytes count towards the lengths that Scapy fills in.
        masked /= Raw(bytes(transport) + bytes(_ICRC_SIZE))
        crc = zlib.crc32(b"\xff" * 8 + bytes(masked)[:-_ICRC_SIZE])
        return crc.to_bytes(_ICRC_SIZE, "little")


_CONTROL_HEADERS: dict[int, tuple[type[Packet], ...]] = {
    Opcode.ACK: (AETH,),
    Opcode.ENDPOINT_REQUEST: (ERTH,),
    Opcode.ENDPOINT_RESPONSE: (EETH,),
    Opcode.SACK: (SETH, CCState),
    Opcode.NACK: (NETH,),
    Opcode.PROBE: (PETH,),
}
_SIZES: dict[type[Packet], int] = {header: len(header()) for header in _Header.__subclasses__()}


def bind_port(port: int) -> None:
    """Read UDP packets to `port` as MRC, ahead of any other layer that claims them."""
    UDP.payload_guess = [({"dport": port}, BTH), *UDP.payload_guess]


def encapsulate(
    path: str,
    src: str,
    dst: str,
    ev: int,
    dscp: int = 1,
    *,
    ecn: int = 0,
    outer_src: str | None = None,
    port: int = ROCE_PORT,
) -> Packet:
    """Ethernet, outer IPv6, inner IPv6 and UDP, ready for a BTH.

    `path` is the outer destination; `src` and `dst` are the hosts' own addresses.
    """
    for name, value, bits in (("ev", ev, 32), ("dscp", dscp, 6), ("ecn", ecn, 2)):
        if not 0 <= value < 1 << bits:
            raise BadInput(f"{name}={value} does not fit", f"give 0 to {(1 << bits) - 1}")
    marks: dict[str, Any] = {"tc": dscp << 2 | ecn, "fl": ev >> 16}
    # With both MAC addresses given, Scapy sends no neighbour solicitation to find them.
    stack: Packet = (
        Ether(src="02:01:00:00:00:00", dst="02:00:00:00:00:00")
        / IPv6(src=outer_src or src, dst=path, **marks)
        / IPv6(src=src, dst=dst, **marks)
        / UDP(sport=ev & 0xFFFF, dport=port, chksum=0)
    )
    return stack


def trim(frame: Packet, dscp: int = 11, size: int = 142) -> Packet:
    """What a switch makes of an encapsulated frame: cut, with a new outer DSCP and length."""
    whole = bytes(frame)
    result: Packet = Ether(whole[:size])
    if len(whole) > size:
        outer = result[IPv6]
        outer.tc = dscp << 2 | outer.tc & 0b11
        outer.plen = size - _ETHERNET_SIZE - _IPV6_SIZE
    return result


def _bind() -> None:
    for port in UDP_PORTS:
        bind_port(port)
    bind_top_down(UDP, BTH, dport=ROCE_PORT, chksum=0)
    for opcode, (header, *_) in _CONTROL_HEADERS.items():
        endpoint = {"dqp": ENDPOINT_QP} if header in (ERTH, EETH) else {}
        bind_top_down(BTH, header, opcode=int(opcode), **endpoint)


_bind()
