"""What MRC takes over from InfiniBand's checks of a packet, and the limits that QPs agree on."""

from collections import deque
from dataclasses import replace

import pytest
from scapy.layers.l2 import Ether

from mrclab.common.errors import BadInput
from mrclab.host_agent.transport.verbs import QpAddress, QpAttributes, QpOptions
from mrclab.host_agent.wire.packets import (
    Ack,
    Nack,
    NackReason,
    Opcode,
    Sack,
    Syndrome,
    Unsupported,
    Write,
)
from mrclab.topo.frames import Dscp
from mrclab.wireshark import layers
from support.pair import MTU, Pair, trimmed
from support.samples import PACKETS, template

FROM_ZERO = QpOptions(first_psn=0)


def write(pair, psn=0, opcode=Opcode.WRITE_ONLY, **changes):
    remote, is_whole = pair.region.remote, opcode in (Opcode.WRITE_ONLY, Opcode.WRITE_ONLY_IMM)
    packet = Write(
        opcode, pair.far.address.number, psn, False, False, 0, 1, 0, False,
        remote.address, remote.key, MTU if is_whole else 100 * MTU, None, b"x" * MTU,
    )  # fmt: skip
    return replace(packet, **changes)


def framed(pair, packet, **bth):
    """Scapy changes the fields, and gives the frame a new ICRC."""
    frame = Ether(template(pair.fabric, 0, 1, 0, 0).frame(packet, Dscp.DATA))
    for name, value in (bth | {"icrc": None}).items():
        setattr(frame[layers.BTH], name, value)
    return bytes(frame)


def answers(pair, frame):
    pair.agents[1].receive(frame, 0, 0)
    return pair.agents[1].transmit(0)


VIOLATIONS = [
    *(({"tver": version}, "wrong TVer") for version in (1, 8, 15)),
    *(({"p_key": key}, "wrong P_Key") for key in (0, 0x8000, 0x8001, 0xFFFE, 0x3FFF)),
]


@pytest.mark.parametrize("kind", ["mrc", "roce"])
@pytest.mark.parametrize(("fields", "reason"), VIOLATIONS)
def test_a_wrong_tver_or_p_key_is_dropped_and_counted(fields, reason, kind):
    """MRC 1.0, 6.3.1."""
    pair = Pair({"transport.kind": kind}, FROM_ZERO)
    frames = [framed(pair, packet, **fields) for packet in (write(pair), *PACKETS)]
    for frame in *frames, trimmed(frames[0]):
        assert answers(pair, frame) == []
    assert pair.receiver.counters.bad_frames == {reason: len(frames) + 1}
    assert (pair.region.bytes[0], pair.far.state) == (0, "ready")
    assert answers(pair, framed(pair, write(pair))) and pair.region.bytes[:1] == b"x"


def test_a_limited_member_of_the_partition_may_write():
    pair = Pair(options=FROM_ZERO)
    assert answers(pair, framed(pair, write(pair), p_key=0x7FFF))
    assert pair.region.bytes[:1] == b"x"


def test_a_damaged_p_key_counts_as_damage():
    pair = Pair(options=FROM_ZERO)
    frame = bytearray(framed(pair, write(pair)))
    frame[105] ^= 1
    assert answers(pair, bytes(frame)) == []
    assert pair.receiver.counters.bad_frames == {"wrong ICRC": 1}


@pytest.mark.parametrize(
    "opcode", [0x2A, 0x44, 0x64, 0x81, 0xAA], ids=["UC", "RD", "UD", "CNP", "XRC"]
)
def test_an_opcode_of_another_transport_is_dropped_and_spares_the_qp(opcode):
    """MRC 1.0, 6.3.1."""
    pair = Pair(options=FROM_ZERO)
    assert pair.inject(Unsupported(opcode, pair.far.address.number, 0)) == []
    assert pair.receiver.counters.bad_frames == {"opcode of another transport": 1}
    pair.post(b"data")
    pair.run(1)
    assert pair.completions[0].ok and pair.region.bytes[:4] == b"data"


@pytest.mark.parametrize("psn", [2**24 - 1, 32 * 128])
def test_an_unsupported_opcode_outside_the_window_is_dropped_and_counted(psn):
    pair = Pair(options=FROM_ZERO)
    assert pair.inject(Unsupported(0xCC, pair.far.address.number, psn)) == []
    assert pair.receiver.counters.bad_frames == {"unsupported opcode, and no new PSN": 1}
    assert pair.far.state == "ready"


def acks(pair, psn, ack_request):
    replies = pair.inject(write(pair, psn, Opcode.WRITE_MIDDLE, ack_request=ack_request))
    return [(r.psn, r.syndrome, r.msn) for r in replies if isinstance(r, Ack)]


@pytest.mark.parametrize("kind", ["mrc", "roce"])
def test_ar_in_mid_message_gets_a_transport_ack(kind):
    """MRC 1.0, 6.3.1."""
    pair = Pair({"transport.kind": kind}, FROM_ZERO)
    got = [acks(pair, psn, ack_request=psn == 1) for psn in range(3)]
    assert got == [[], [(1, Syndrome.ACK, 0)], []]


def test_one_ack_answers_early_ars_once_all_before_them_has_arrived():
    pair = Pair(options=FROM_ZERO)
    got = [acks(pair, psn, ack_request=psn in (2, 3)) for psn in (3, 2, 0, 4, 1, 5)]
    assert got == [[], [], [], [], [(4, Syndrome.ACK, 0)], []]


@pytest.mark.parametrize(
    ("threshold", "size", "every"),
    [(0, MTU, 1), (8192, MTU, 3), (40960, MTU, 11), (3000, 8, 3)],
)
def test_the_sack_threshold_is_a_setting_and_a_small_packet_counts_as_1_kib(threshold, size, every):
    pair = Pair({"transport.sack_threshold": threshold}, FROM_ZERO)
    writes = [write(pair, psn, payload=bytes(size), message_length=size) for psn in range(24)]
    sacked = [w.psn for w in writes if any(isinstance(r, Sack) for r in pair.inject(w))]
    assert sacked == list(range(every - 1, 24, every))


def connected(near, far):
    pair = Pair()
    pair.near = pair.ends[0].create_qp(1, QpAttributes(pair.completions, near))
    pair.far = pair.ends[1].create_qp(0, QpAttributes(pair.received, far))
    pair.near.connect(pair.far.address)
    pair.far.connect(pair.near.address)
    return pair


def furthest_beyond_a_hole(pair):
    pair.fate = lambda s: [] if isinstance(s.packet, Write) and pair.index(s) == 0 else None
    pair.post(bytes(400 * MTU))
    pair.run(60)
    return max(map(pair.index, pair.sent(Write)))


@pytest.mark.parametrize(("own", "peers"), [(1, 2), (2, 1), (None, 1)])
def test_a_requester_keeps_to_the_mpr_of_its_peers_qp(own, peers):
    """MRC 1.0, 6.1 and 10.1.2.2."""
    pair = connected(QpOptions(receive_window=own), QpOptions(receive_window=peers))
    assert furthest_beyond_a_hole(pair) == 128 * peers - 1
    assert pair.sent(Nack) == []


@pytest.mark.parametrize(("own", "peers"), [(1, 3), (3, 1), (0, 2), (None, 40)])
def test_a_requester_keeps_to_the_immediate_limit_of_its_peers_qp(own, peers):
    """MRC 1.0, 6.1 and 10.1.2.2."""
    pair = connected(QpOptions(max_imm=own), QpOptions(max_imm=peers))
    for _ in range(50):
        pair.far.post_receive(0)
        pair.post(b"x", immediate=1)
    pair.run(0.45)
    assert len(pair.sent(Write)) == peers
    pair.run(30)
    assert [done.ok for done in pair.received] == [True] * 50


def test_a_responder_holds_its_peer_to_its_own_limits():
    pair = connected(FROM_ZERO, QpOptions(receive_window=2, max_imm=0))
    assert isinstance(pair.inject(write(pair, 255, ack_request=True))[0], Sack)
    assert pair.inject(write(pair, 256))[0].reason == NackReason.PSN_OOR_WINDOW
    (nak,) = pair.inject(write(pair, 0, Opcode.WRITE_ONLY_IMM, immediate=1))
    assert nak.syndrome == Syndrome.INVALID_REQUEST


def test_a_write_imm_to_a_qp_that_takes_none_is_refused_at_once():
    pair = connected(QpOptions(), QpOptions(max_imm=0))
    with pytest.raises(BadInput, match="takes no WriteIMM"):
        pair.post(b"x", immediate=0)
    pair.post(b"x")
    pair.run(1)
    assert [done.ok for done in pair.completions] == [True]


def test_an_address_without_limits_stands_for_the_fabrics():
    pair = Pair({"transport.receive_window": 2})
    pair.near = pair.ends[0].create_qp(1, QpAttributes(deque()))
    far = pair.ends[1].create_qp(0, QpAttributes(deque()))
    pair.near.connect(QpAddress(1, far.address.number, far.address.first_psn))
    far.connect(pair.near.address)
    assert furthest_beyond_a_hole(pair) == 255


@pytest.mark.parametrize(
    "wrong", [{"receive_window": 0}, {"receive_window": 33}, {"max_imm": -1}, {"max_imm": 1.5}]
)
def test_a_limit_out_of_range_is_refused_by_name(wrong):
    with pytest.raises(BadInput, match=next(iter(wrong))):
        QpOptions(**wrong)
