"""Writes, their completions, and the errors that a responder reports."""

from random import Random

import pytest

from mrclab.common.errors import BadInput
from mrclab.host_agent.transport.verbs import QpOptions, Status
from mrclab.host_agent.wire.packets import Ack, Opcode, Syndrome, Unsupported, Write
from support.pair import MTU, Pair

DATA = Random(1).randbytes(40 * MTU)


def statuses(completions):
    return [(done.wr_id, done.status) for done in completions]


def test_a_message_is_cut_into_packets_that_each_carry_their_own_address():
    """MRC 1.0, 6.2.2.2 and 6.4."""
    pair = Pair()
    pair.post(DATA[: 2 * MTU + 5], offset=3)
    pair.run(3)
    base = pair.region.remote.address + 3
    assert [
        (s.packet.opcode, s.packet.address - base, len(s.packet.payload), s.packet.message_length)
        for s in pair.sent(Write)
    ] == [
        (Opcode.WRITE_FIRST, 0, MTU, 2 * MTU + 5),
        (Opcode.WRITE_MIDDLE, MTU, MTU, 2 * MTU + 5),
        (Opcode.WRITE_LAST, 2 * MTU, 5, 2 * MTU + 5),
    ]
    assert pair.region.bytes[: 2 * MTU + 9] == bytes(3) + DATA[: 2 * MTU + 5] + bytes(1)
    assert statuses(pair.completions) == [(0, Status.SUCCESS)]
    assert [(s.packet.syndrome, s.packet.msn) for s in pair.sent(Ack)] == [(0x1F, 0), (0x1F, 1)]


def test_a_payload_is_placed_as_it_arrives():
    """MRC 1.0, 6.3.1."""
    pair = Pair()
    pair.fate = lambda s: [] if s.is_new_data and pair.index(s) == 0 else None
    pair.post(DATA[: 3 * MTU])
    pair.run(1)
    assert pair.region.bytes[: 3 * MTU] == bytes(MTU) + DATA[MTU : 3 * MTU]
    assert not pair.completions


def test_immediates_wait_for_earlier_data_and_come_in_order():
    """MRC 1.0, 6.2.1 and 6.3.2."""
    pair = Pair()
    pair.fate = lambda s: (
        [(pair.rtt, s.frame)] if s.sender == 0 and s.path == pair.sent(Write)[0].path else None
    )
    for wr_id, immediate in enumerate([None, 11, 22]):
        pair.far.post_receive(wr_id)
        pair.post(DATA[:100], offset=100 * wr_id, immediate=immediate, wr_id=wr_id)
    pair.run(1)
    assert not pair.received
    pair.run(1)
    assert [(done.wr_id, done.immediate, done.length) for done in pair.received] == [
        (0, 11, 100),
        (1, 22, 100),
    ]
    assert statuses(pair.completions) == [(wr_id, Status.SUCCESS) for wr_id in range(3)]
    assert [(s.packet.msn, s.packet.rqmsn) for s in pair.sent(Write)] == [(1, 0), (2, 1), (3, 2)]


def test_an_empty_write_needs_no_key():
    pair = Pair()
    pair.far.post_receive(5)
    pair.post(b"", immediate=0, key=0)
    pair.run(1)
    assert [(done.wr_id, done.immediate, done.length) for done in pair.received] == [(5, 0, 0)]
    assert pair.completions[0].ok


def test_qps_of_one_peer_take_turns_and_share_its_window_and_paths():
    pair = Pair()
    second, _ = pair.connect()
    pair.post(DATA[: 8 * MTU])
    pair.post(DATA[: 8 * MTU], offset=8 * MTU, qp=second)
    pair.run(4)
    order = [s.packet.qp for s in pair.sent(Write)]
    assert order == order[:2] * 8 and order[0] != order[1]
    assert pair.near.qpcc is second.qpcc
    assert pair.region.bytes[: 16 * MTU] == DATA[: 8 * MTU] * 2


@pytest.mark.parametrize(
    ("offset", "key"),
    [(0, 12345), (-1, None), ((8 << 20) - 10 * MTU + 1, None), (-2 * MTU, None), (2**40, None)],
    ids=["key", "starts-below", "ends-beyond", "straddles-the-start", "far-away"],
)
@pytest.mark.parametrize("first_is_late", [False, True])
def test_a_bad_key_or_range_earns_an_access_nak_and_changes_no_memory(offset, key, first_is_late):
    """MRC 1.0, 6.2.2.2."""
    pair = Pair()
    late = {1} if first_is_late else set()
    pair.fate = lambda s: [(pair.rtt, s.frame)] if s.is_new_data and pair.index(s) in late else None
    pair.post(bytes(1), wr_id=0)
    pair.post(DATA[: 10 * MTU], offset=offset, key=key, wr_id=1)
    pair.post(bytes(1), wr_id=2)
    pair.run(5)
    assert statuses(pair.completions) == [
        (0, Status.SUCCESS),
        (1, Status.REMOTE_ACCESS_ERROR),
        (2, Status.FLUSHED),
    ]
    assert pair.sent(Ack)[-1].packet.syndrome == Syndrome.REMOTE_ACCESS_ERROR
    assert bytes(pair.region.bytes) == bytes(8 << 20)
    assert (pair.near.state, pair.far.state) == ("error", "error")


def test_a_deregistered_region_is_out_of_reach():
    pair = Pair()
    pair.memory.deregister(pair.region.remote.key)
    pair.post(b"x")
    pair.run(1)
    assert statuses(pair.completions) == [(0, Status.REMOTE_ACCESS_ERROR)]
    assert pair.region.bytes[0] == 0


def raw_write(pair, opcode, payload, length, ahead=0, immediate=None):
    remote, psn = pair.region.remote, (pair.near.address.first_psn + ahead) % 2**24
    return Write(
        opcode, pair.far.address.number, psn, False, False, 0, 1, 0, False,
        remote.address, remote.key, length, immediate, payload,
    )  # fmt: skip


@pytest.mark.parametrize("opcode", [0x04, 0xC0, 0xCC, 0xD3, 0xFF])
def test_an_unsupported_opcode_earns_an_invalid_request_nak(opcode):
    pair = Pair()
    psn = pair.near.address.first_psn
    replies = pair.inject(Unsupported(opcode, pair.far.address.number, psn))
    assert replies == [Ack(pair.near.address.number, psn, Syndrome.INVALID_REQUEST, 0)]
    assert pair.far.state == "error"


@pytest.mark.parametrize(
    ("opcode", "size", "length"),
    [
        (Opcode.WRITE_ONLY, 8, 9),
        (Opcode.WRITE_ONLY, MTU + 4, MTU + 4),
        (Opcode.WRITE_FIRST, MTU - 4, 3 * MTU),
        (Opcode.WRITE_FIRST, MTU, MTU),
        (Opcode.WRITE_MIDDLE, 4, 3 * MTU),
        (Opcode.WRITE_LAST, 0, 2 * MTU),
    ],
)
def test_a_payload_of_the_wrong_length_earns_an_invalid_request_nak(opcode, size, length):
    pair = Pair()
    (nak,) = pair.inject(raw_write(pair, opcode, b"x" * size, length))
    assert nak.syndrome == Syndrome.INVALID_REQUEST
    assert pair.region.bytes[: 2 * MTU] == bytes(2 * MTU)


def test_a_write_imm_with_no_receive_earns_an_operational_nak():
    pair = Pair()
    pair.post(b"x", immediate=1)
    pair.run(1)
    assert statuses(pair.completions) == [(0, Status.REMOTE_OPERATIONAL_ERROR)]
    assert "no receive posted" in pair.completions[0].error


def test_too_many_immediates_in_flight_earn_an_invalid_request_nak():
    """MRC 1.0, 6.3.3."""
    pair = Pair({"transport.max_imm": 1})
    for _ in range(3):
        pair.far.post_receive(0)
    for ahead in 1, 2:
        assert pair.inject(raw_write(pair, Opcode.WRITE_ONLY_IMM, b"", 0, ahead, 7)) == []
    (nak,) = pair.inject(raw_write(pair, Opcode.WRITE_ONLY, b"", 0))
    assert (nak.syndrome, nak.msn) == (Syndrome.INVALID_REQUEST, 2)


def test_a_requester_keeps_within_the_immediate_limit():
    pair = Pair({"transport.max_imm": 2})
    for _ in range(5):
        pair.far.post_receive(0)
        pair.post(b"x", immediate=1)
    pair.run(0.4)
    assert len(pair.sent(Write)) == 2
    pair.run(3)
    assert [done.ok for done in pair.received] == [True] * 5


def test_a_failed_qp_flushes_what_is_posted_later_and_spares_its_sibling():
    pair = Pair()
    sibling, _ = pair.connect()
    pair.post(b"x", key=1)
    pair.run(1)
    pair.post(b"x", wr_id=1)
    pair.near.post_receive(2)
    pair.post(b"y", wr_id=3, qp=sibling)
    pair.run(1)
    assert statuses(pair.completions)[1:] == [
        (1, Status.FLUSHED),
        (2, Status.FLUSHED),
        (3, Status.SUCCESS),
    ]


def test_psn_msn_timestamp_and_byte_counter_wrap():
    """MRC 1.0, 7.5 and 8.3.1."""
    pair = Pair({"link_rate": "100Gbit"}, QpOptions(first_psn=2**24 - 5))
    pair.near.requester._msn = pair.near.requester._rqmsn = 0xFFFD
    pair.near.space.received_units = 2**24 - 20
    pair.far.responder._received_bytes = (2**24 - 20) * 256
    pair.far.responder._completed = 2**24 - 2
    pair.clock.run_until((2**16 - 10) * 128e-9)
    rtts, on_sack = [], pair.near.qpcc.control.on_sack
    pair.near.qpcc.control.on_sack = lambda news: (rtts.append(news.rtt), on_sack(news))
    pair.fate = lambda s: [] if s.is_new_data and pair.index(s) in (3, 6) else None
    for number in range(10):
        pair.far.post_receive(number)
        pair.post(DATA[number * 4 * MTU :][: 4 * MTU], number * 4 * MTU, number, wr_id=number)
    pair.run(20)
    assert pair.region.bytes[: len(DATA)] == DATA
    assert [done.immediate for done in pair.received] == list(range(10))
    assert {0xFFFF, 0} <= {s.packet.msn for s in pair.sent(Write)}
    assert pair.sent(Ack)[-1].packet.msn == 8
    assert rtts == pytest.approx([pair.rtt / 2] * len(rtts), abs=128e-9)
    assert -256 < pair.near.space.bytes_in_flight <= 0
    assert pair.sender.counters.retransmits == 2


@pytest.mark.parametrize("wrong", [{"immediate": 2**32}, {"key": -1}, {"offset": 2**64}])
def test_the_callers_own_mistakes_are_refused_at_once(wrong):
    pair = Pair()
    with pytest.raises(BadInput, match="whole number from 0"):
        pair.post(b"x", **wrong)
    assert pair.near.state == "ready"
