import pytest
from scapy.contrib import roce
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.packet import Raw

from mrclab.common.errors import BadInput
from mrclab.wireshark import layers as mrc

PATH = "fc00:0:3400:3801:3402:3c01::"


def stack(**options):
    return mrc.encapsulate(PATH, "fd00::1", "fd00::6", 0x1003C001, **options)


def write(payload=bytes(256)):
    return mrc.BTH(dqp=17, psn=5) / mrc.METH() / mrc.TSETH() / mrc.RETH(dmalen=256) / payload


def read(frame):
    return Ether(bytes(frame))


@pytest.mark.parametrize("port", mrc.UDP_PORTS)
@pytest.mark.parametrize(
    ("headers", "opcode", "size"),
    [
        (mrc.METH() / mrc.RETH(), 0xCA, 138),
        (mrc.AETH(), 0xD1, 122),
        (mrc.ERTH(), 0xD8, 134),
        (mrc.EETH(), 0xD9, 154),
        (mrc.SETH() / mrc.CCState(), 0xDC, 154),
        (mrc.NETH(), 0xDD, 138),
        (mrc.PETH(), 0xDE, 134),
    ],
)
def test_headers_set_the_opcode_and_read_back(headers, opcode, size, port):
    built = stack(port=port) / mrc.BTH() / headers
    frame = read(built)
    assert (len(frame), frame[mrc.BTH].opcode) == (size, opcode)
    assert frame.layers() == built.layers()
    assert frame[mrc.BTH].icrc_is_valid()
    assert frame[mrc.BTH].ev == 0x1003C001


@pytest.mark.parametrize("size", range(1, 6))
def test_padding_is_added_and_taken_off(size):
    frame = read(stack() / write(b"x" * size))
    assert (frame[mrc.BTH].pad, frame[mrc.BTH].ts) == (-size % 4, 1)
    assert frame[Raw].load == b"x" * size
    assert len(frame) == 142 + size + -size % 4


@pytest.mark.parametrize(
    "ip", [IP(src="192.0.2.1", dst="192.0.2.2", tos=6), IPv6(src="fd00::1", dst="fd00::2", fl=9)]
)
def test_icrc_agrees_with_scapys_roce(ip):
    udp = ip / UDP(sport=0xC001, dport=4791, chksum=0)
    theirs = roce.BTH(opcode=0xD1, dqpn=17, psn=5) / roce.AETH(syndrome=0x1F, msn=3)
    assert bytes(udp / mrc.BTH(dqp=17, psn=5) / mrc.AETH(msn=3)) == bytes(udp / theirs)


def test_icrc_survives_what_switches_change_and_nothing_else():
    frame = read(stack() / write())
    frame[IPv6].dst, frame[IPv6].tc, frame[IPv6].payload.hlim = "fc00:0:3c01::", 7, 3
    assert read(frame)[mrc.BTH].icrc_is_valid()
    frame[mrc.BTH].rtx = 1
    assert not read(frame)[mrc.BTH].icrc_is_valid()
    del frame[mrc.BTH].icrc
    assert read(frame)[mrc.BTH].icrc_is_valid()


def test_a_trimmed_frame_keeps_its_headers_and_inner_lengths():
    whole = read(stack(ecn=2) / write())
    trimmed = read(mrc.trim(whole, dscp=21))
    assert (trimmed[IPv6].tc, trimmed[IPv6].plen) == (21 << 2 | 2, 88)
    assert bytes(trimmed)[54:] == bytes(whole)[54:142]
    assert trimmed[mrc.BTH].truncated and not trimmed[mrc.BTH].icrc_is_valid()
    assert trimmed[mrc.RETH].dmalen == 256


def test_every_cut_of_a_frame_rebuilds_to_the_same_bytes():
    whole = bytes(stack() / write(b"hello"))
    for size in range(114, len(whole)):
        frame = Ether(whole[:size])
        assert frame[mrc.BTH].truncated
        assert (mrc.RETH in frame) == (size >= 138)
        assert bytes(frame[mrc.BTH]) == whole[102:size]


def test_the_nack_of_a_trim_is_whole_despite_its_udp_length():
    nack = stack() / mrc.BTH() / mrc.NETH()
    nack[UDP].len = 4144
    assert read(nack)[mrc.BTH].icrc_is_valid()


def test_ordinary_roce_is_left_to_scapy():
    frame = read(stack() / roce.BTH(opcode=0x0A) / bytes(16))
    assert mrc.BTH not in frame and frame[roce.BTH].opcode == 0x0A


def test_bitmap_psns_wrap():
    sack = mrc.SETH(cack_psn=0xFFFFFE, sack_offset=1, sack_bitmap=1 << 63 | 0b11)
    assert sack.bitmap_psns() == [0xFFFFFF, 0, 62]


def test_mistakes_are_explained():
    with pytest.raises(BadInput, match="0 to 63"):
        stack(dscp=64)
    with pytest.raises(BadInput, match="encapsulate"):
        mrc.BTH().icrc_is_valid()
