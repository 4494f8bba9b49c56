"""Frames: Ethernet, IPv6 in IPv6, UDP and the ICRC around an MRC packet."""

import functools
import struct
from collections.abc import Callable
from dataclasses import dataclass
from struct import Struct
from typing import NamedTuple
from zlib import crc32

from mrclab.host_agent import packets
from mrclab.host_agent.packets import WRITES, Opcode, Packet, Unsupported, Write
from mrclab.topo import names
from mrclab.topo.fabric import Fabric, Route
from mrclab.topo.frames import ETHERNET_HEADER, HIGH_PRIORITY, Dscp

UDP_PORTS = frozenset({4791, 4971})
TRIM_DSCPS = frozenset({Dscp.TRIMMED, Dscp.TRIMMED_LAST_HOP})
HOP_LIMIT = 64

_ETHERTYPE_IPV6, _ETHERTYPE_IPV4 = b"\x86\xdd", b"\x08\x00"
_IPV4_IN_IP, _UDP_PROTOCOL, _IPV6_IN_IP, _ROUTING_HEADER = 4, 17, 41, 43
_ECN_CAPABLE, _ECN_CONGESTED = 2, 3
_IPV6 = Struct("!IHBB16s16s")
_IPV4 = Struct("!BBH5xB2x4s4s")
_UDP = Struct("!HHH2x")
_ICRC = Struct("<I")
_ICRC_SIZE = _ICRC.size
_BTH_PREFIX = 5
_USUAL_HEADERS = ETHERNET_HEADER + 2 * _IPV6.size + _UDP.size + _BTH_PREFIX
_CACHED_HEADERS = 12

_UNPACK: dict[int, Callable[[memoryview], Packet]] = {
    **dict.fromkeys(WRITES, Write.unpack),
    Opcode.ACK: packets.Ack.unpack,
    Opcode.SACK: packets.Sack.unpack,
    Opcode.NACK: packets.Nack.unpack,
    Opcode.PROBE: packets.Probe.unpack,
    Opcode.ENDPOINT_REQUEST: packets.EndpointRequest.unpack,
    Opcode.ENDPOINT_RESPONSE: packets.EndpointResponse.unpack,
}


class BadFrame(Exception):
    """A frame that cannot be used. Its one argument is the reason under which it is counted."""


def _icrc_of_ipv6(headers: bytes) -> int:
    """The ICRC up to the BTH, given the inner IP and UDP headers. What may change is all ones."""
    masked = b"\x6f\xff\xff\xff%b\xff%b\xff\xff" % (headers[4:7], headers[8:-2])
    return crc32(masked, _ICRC_START)


def _icrc_of_ipv4(headers: bytes) -> int:
    kept = headers[:1], headers[2:8], headers[9:10], headers[12:-2]
    return crc32(b"%b\xff%b\xff%b\xff\xff%b\xff\xff" % kept, _ICRC_START)


def _icrc_into_bth(bth: bytes, so_far: int) -> int:
    """The ICRC through the BTH's first bytes, which change seldom, and its masked one."""
    return crc32(bth[: _BTH_PREFIX - 1] + b"\xff", so_far)


_ICRC_START = crc32(b"\xff" * 8)


class Envelope:
    """The headers that take a packet along one route."""

    __slots__ = ("_addresses", "_cache", "_ethernet", "_ev", "_udp_port")

    def __init__(self, fabric: Fabric, route: Route) -> None:
        source, first = names.host(route.source), fabric.leaf_of(route.source, route.plane)
        self._ethernet = (
            names.mac(first, route.plane) + names.mac(source, route.plane) + _ETHERTYPE_IPV6
        )
        self._addresses = (
            names.segment_address(first.usid, fabric.segment(first, source)),
            fabric.address(route),
            names.host_address(route.source),
            names.host_address(route.destination),
        )
        self._ev = names.entropy(route.plane, route.spine)
        self._udp_port = fabric.udp_port
        self._cache: dict[tuple[int, int, int, bytes], tuple[bytes, int]] = {}

    def wrap(self, packet: Packet, dscp: int, udp_length: int = 0) -> bytes:
        """A whole frame. The NACK for a trimmed packet states that packet's `udp_length`."""
        body = packet.pack()
        payload = packet.payload if isinstance(packet, Write) else b""
        if len(payload) & 3:
            payload = bytes(payload) + bytes(-len(payload) & 3)
        shape = dscp, len(body) + len(payload), udp_length, body[:_BTH_PREFIX]
        headers, icrc = self._cache.get(shape) or self._headers(shape)
        icrc = crc32(payload, crc32(body[_BTH_PREFIX:], icrc))
        return b"".join((headers, body, payload, _ICRC.pack(icrc)))

    def _headers(self, shape: tuple[int, int, int, bytes]) -> tuple[bytes, int]:
        dscp, packet_length, stated_length, bth = shape
        length = _UDP.size + packet_length + _ICRC_SIZE
        ecn = 0 if dscp in HIGH_PRIORITY else _ECN_CAPABLE
        word = 6 << 28 | dscp << 22 | ecn << 20 | self._ev >> 16
        outer = _IPV6.pack(word, _IPV6.size + length, _IPV6_IN_IP, HOP_LIMIT, *self._addresses[:2])
        inner = _IPV6.pack(word, length, _UDP_PROTOCOL, HOP_LIMIT, *self._addresses[2:])
        inner += _UDP.pack(self._ev & 0xFFFF, self._udp_port, stated_length or length)
        if len(self._cache) >= _CACHED_HEADERS:
            self._cache.clear()
        self._cache[shape] = (
            self._ethernet + outer + inner,
            _icrc_into_bth(bth, _icrc_of_ipv6(inner)),
        )
        return self._cache[shape]


@dataclass(slots=True)
class Arrival:
    """A packet, with what its frame said about the way it came."""

    packet: Packet
    source: bytes
    destination: bytes
    ev: int
    dscp: int
    marked: bool
    trimmed: bool
    udp_length: int


def decode(
    frame: bytes, udp_ports: frozenset[int] = UDP_PORTS, trim_dscps: frozenset[int] = TRIM_DSCPS
) -> Arrival:
    """Read a frame, with or without the outer header and an SRH. Raises only `BadFrame`."""
    try:
        # The frames of one route have the same headers, so those are read once.
        usual = frame[20] == _IPV6_IN_IP and frame[12:14] == _ETHERTYPE_IPV6
        read, headers = (
            (_recall_headers, frame[:_USUAL_HEADERS]) if usual else (_read_headers, frame)
        )
        start, end, icrc, unpack, way = read(headers, udp_ports, trim_dscps)
        if icrc is None:
            return Arrival(Write.unpack(memoryview(frame)[start:], trimmed=True), *way)
        if end > len(frame):
            raise BadFrame("cut short")
        body = memoryview(frame)[start : end - _ICRC_SIZE]
        if crc32(body[_BTH_PREFIX:], icrc) != _ICRC.unpack_from(frame, end - _ICRC_SIZE)[0]:
            raise BadFrame("wrong ICRC")
        return Arrival(unpack(body), *way)
    except (struct.error, IndexError):
        raise BadFrame("cut short") from None


class _Headers(NamedTuple):
    packet_start: int
    packet_end: int
    icrc_so_far: int | None
    """None for a trimmed frame, which has lost its ICRC."""
    unpack: Callable[[memoryview], Packet]
    way: tuple[bytes, bytes, int, int, bool, bool, int]
    """The fields of an `Arrival` after its packet."""


def _read_headers(frame: bytes, udp_ports: frozenset[int], trim_dscps: frozenset[int]) -> _Headers:
    ip, protocol, traffic_class = _skip_outer_headers(frame)
    if protocol == _IPV6_IN_IP:
        word, length, protocol, _, source, destination = _IPV6.unpack_from(frame, ip)
        udp, flow_label, icrc_of = ip + _IPV6.size, word & 0xFFFF, _icrc_of_ipv6
        end = udp + length
    elif protocol == _IPV4_IN_IP:
        first, _, length, protocol, source, destination = _IPV4.unpack_from(frame, ip)
        udp, flow_label, icrc_of = ip + (first & 0x0F) * 4, 0, _icrc_of_ipv4
        end = ip + length
    else:
        raise BadFrame("not MRC")
    source_port, port, udp_length = _UDP.unpack_from(frame, udp)
    if protocol != _UDP_PROTOCOL or port not in udp_ports:
        raise BadFrame("not MRC")

    start, dscp = udp + _UDP.size, traffic_class >> 2
    opcode, trimmed = frame[start], dscp in trim_dscps
    if trimmed and opcode not in WRITES:
        raise BadFrame("trimmed, but no write")
    if end < start + packets.BTH.size + _ICRC_SIZE:
        raise BadFrame("cut short")
    icrc = None if trimmed else _icrc_into_bth(frame[start:], icrc_of(frame[ip:start]))
    ev, marked = flow_label << 16 | source_port, traffic_class & 3 == _ECN_CONGESTED
    way = source, destination, ev, dscp, marked, trimmed, udp_length
    return _Headers(start, end, icrc, _UNPACK.get(opcode, Unsupported.unpack), way)


_recall_headers = functools.lru_cache(maxsize=4096)(_read_headers)


def _skip_outer_headers(frame: bytes) -> tuple[int, int, int]:
    """Where the inner IP header is, its kind, and the traffic class that switches saw."""
    ip = ETHERNET_HEADER
    if frame[12:ip] == _ETHERTYPE_IPV4:
        return ip, _IPV4_IN_IP, frame[ip + 1]
    if frame[12:ip] != _ETHERTYPE_IPV6:
        raise BadFrame("not MRC")
    traffic_class = (frame[ip] << 4 | frame[ip + 1] >> 4) & 0xFF
    protocol = frame[ip + 6]
    if protocol == _UDP_PROTOCOL:
        return ip, _IPV6_IN_IP, traffic_class
    ip += _IPV6.size
    if protocol == _ROUTING_HEADER:
        return ip + 8 + 8 * frame[ip + 1], frame[ip], traffic_class
    return ip, protocol, traffic_class
