"""The invariant CRC that ends a packet (MRC 1.0, 6.2.2.1, after RoCEv2).

It covers the inner IP header and all that follows, with the fields that a network may change set
to all ones. The headers of one path hardly vary, so their share is worked out once and kept.
"""

from struct import Struct
from zlib import crc32

ICRC = Struct("<I")
BTH_PREFIX = 5
"""The bytes of the BTH that count as headers: opcode, flags, partition, and a masked one."""

_START = crc32(b"\xff" * 8)  # in place of InfiniBand's local route header


def of_ipv6_headers(headers: bytes, bth: bytes) -> int:
    """Given the IP and UDP headers. Masks traffic class, flow label, hop limit and checksum."""
    kept = headers[4:7], headers[8:-2]
    return _with_bth(b"\x6f\xff\xff\xff%b\xff%b\xff\xff" % kept, bth)


def of_ipv4_headers(headers: bytes, bth: bytes) -> int:
    """Given the IP and UDP headers. Masks type of service, time to live and both checksums."""
    kept = headers[:1], headers[2:8], headers[9:10], headers[12:-2]
    return _with_bth(b"%b\xff%b\xff%b\xff\xff%b\xff\xff" % kept, bth)


def _with_bth(masked: bytes, bth: bytes) -> int:
    return crc32(masked + bth[: BTH_PREFIX - 1] + b"\xff", _START)
