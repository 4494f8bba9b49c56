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
_PSN_SPACE = 1 << 24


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


class NackReason(IntEnum):
    TRIMMED = 0x01
    TRIMMED_LASTHOP = 0x02
    NO_BITMAP = 0x06
    NO_PKT_BUFFER = 0x07
    NO_RESOURCE = 0x0A
    PSN_OOR_WINDOW = 0x0B
    UNEXP_EVENT = 0x19


class Syndrome(IntEnum):
    ACK = 0x1F
    SEQUENCE_ERROR = 0x60
    INVALID_REQUEST = 0x61
    REMOTE_ACCESS_ERROR = 0x62
    REMOTE_OPERATIONAL_ERROR = 0x63


class EndpointOp(IntEnum):
    PORT_STATUS = 0
    EV_PROBE = 1


def _names(values: type[IntEnum]) -> dict[int, str]:
    return {member.value: member.name for member in values}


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
    name = "MRC METH"
    fields_desc = [ShortField("rqmsn", 0), ShortField("msn", 0)]


class TSETH(_Header):
    name = "MRC TSETH"
    fields_desc = _timestamp_fields()


class RETH(_Header):
    name = "MRC RETH"
    fields_desc = [XLongField("va", 0), XIntField("r_key", 0), IntField("dmalen", 0)]


class ImmDt(_Header):
    name = "MRC ImmDt"
    fields_desc = [XIntField("imm", 0)]


class AETH(_Header):
    name = "MRC AETH"
    fields_desc = [
        ByteEnumField("syndrome", Syndrome.ACK.value, _names(Syndrome)),
        ThreeBytesField("msn", 0),
    ]


class SETH(_Header):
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
    name = "MRC NETH"
    fields_desc = [
        ShortField("reserved1", 0),
        ByteEnumField("nack_reason", NackReason.TRIMMED.value, _names(NackReason)),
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
    name = "MRC ERTH"
    fields_desc = [
        BitField("reserved1", 0, 14),
        BitEnumField("op", EndpointOp.EV_PROBE.value, 2, _names(EndpointOp)),
        ByteField("reserved2", 0),
        XByteField("vendor_info", 0),
        XIntField("port_status_mask", 0),
        IntField("reserved3", 0),
        *_timestamp_fields(),
    ]


class EETH(_Header):
    name = "MRC EETH"
    fields_desc = [
        BitField("reserved1", 0, 12),
        BitEnumField("op", EndpointOp.EV_PROBE.value, 2, _names(EndpointOp)),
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
    """

    name = "MRC BTH"
    fields_desc = [
        ByteEnumField("opcode", Opcode.WRITE_ONLY.value, _names(Opcode)),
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
        if not _pkt or (len(_pkt) >= _BTH_SIZE and _pkt[0] >> 5 == 0b110):
            return cls
        on_roce_port = getattr(kwargs.get("_underlayer"), "dport", None) == ROCE_PORT
        return roce.BTH if on_roce_port and len(_pkt) >= _BTH_SIZE + _ICRC_SIZE else Raw

    @property
    def ev(self) -> int:
        """The entropy value: the inner flow label's low half, then the UDP source port."""
        ip, udp = self._carriers()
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
        header = bytearray(pkt)
        pad = -len(pay) % 4 if self.pad is None else self.pad
        header[1] |= pad << 4
        if self.ts is None and self.haslayer(TSETH):
            header[8] |= 0x10
        packet = bytes(header) + pay
        if self.truncated:
            return packet
        packet += (self.pad_bytes or b"").ljust(pad, b"\0")[:pad]
        if self.icrc is not None:
            return packet + int(self.icrc).to_bytes(_ICRC_SIZE, "little")
        # Scapy also builds layers on their own, where there is nothing to compute it from.
        return packet + (self._compute_icrc(packet) if self._has_carriers() else bytes(_ICRC_SIZE))

    def mysummary(self) -> str:
        summary = self.sprintf("MRC %opcode% dqp=%dqp% psn=%psn%")
        return summary + " truncated" if self.truncated else summary

    def _whole_size(self) -> int:
        # The NACK of a trimmed packet states that packet's UDP length, not its own.
        if self.opcode == Opcode.NACK:
            return _NACK_SIZE
        return int(self.underlayer.len) - _UDP_SIZE if isinstance(self.underlayer, UDP) else 0

    def _has_carriers(self) -> bool:
        udp = self.underlayer
        return isinstance(udp, UDP) and isinstance(udp.underlayer, IP | IPv6)

    def _carriers(self) -> tuple[Packet, Packet]:
        udp = self.underlayer
        if udp is None or udp.underlayer is None or not self._has_carriers():
            raise BadInput("this BTH is not inside IP and UDP: stack it on encapsulate(...)")
        return udp.underlayer, udp

    def _compute_icrc(self, packet: bytes) -> bytes:
        """The ICRC of `packet`, which runs from the BTH to the end of the padding."""
        ip, udp = self._carriers()
        masked = ip.copy()
        masked.remove_payload()
        if isinstance(masked, IPv6):
            masked.tc, masked.fl, masked.hlim = 0xFF, 0xFFFFF, 0xFF
        else:
            masked.tos, masked.ttl, masked.chksum = 0xFF, 0xFF, 0xFFFF
        masked /= UDP(sport=udp.sport, dport=udp.dport, len=udp.len, chksum=0xFFFF)
        # The ICRC's own bytes count towards the lengths that Scapy fills in.
        masked /= Raw(packet[:4] + b"\xff" + packet[5:] + bytes(_ICRC_SIZE))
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
            raise BadInput(f"{name}={value} does not fit: give 0 to {(1 << bits) - 1}")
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
