"""MUSTs of MRC 1.0 that no test of a feature states, each as it shows on the wire."""

from collections import Counter
from dataclasses import replace

import pytest
from scapy.layers.inet import UDP
from scapy.layers.l2 import Ether

from mrclab.host_agent.transport.verbs import QpOptions
from mrclab.host_agent.wire.codec import decode
from mrclab.host_agent.wire.packets import (
    Ack,
    Advice,
    EndpointOp,
    EndpointRequest,
    EndpointResponse,
    Nack,
    NackReason,
    Probe,
    Sack,
    Syndrome,
    Write,
)
from mrclab.lab import JobSpec, Lab
from mrclab.topo.frames import Dscp
from mrclab.wireshark import layers
from support.pair import MTU, Pair, trimmed, with_traffic_class
from support.samples import template

FROM_ZERO = QpOptions(first_psn=0)


def answers_to(pair, frame):
    pair.agents[1].receive(bytes(frame), 0, pair.clock.now)
    return [reply for _, reply in pair.agents[1].transmit(pair.clock.now)]


def test_every_packet_of_a_write_imm_carries_its_msn_and_rqmsn():
    """MRC 1.0, 6.2.2.4."""
    pair = Pair()
    for immediate in 5, None, 6:
        pair.far.post_receive(0)
        pair.post(bytes(3 * MTU), immediate=immediate)
    pair.run(3)
    writes = [s.packet for s in pair.sent(Write)]
    assert [w.msn for w in writes] == [1, 1, 1, 2, 2, 2, 3, 3, 3]
    assert [w.rqmsn for w in writes if w.msn != 2] == [1, 1, 1, 2, 2, 2]


@pytest.mark.parametrize(("rate", "tsr"), [("100Gbit", 0), ("2.5Mbit", 1)])
def test_a_timestamp_counts_128_ns_unless_its_packet_says_otherwise(rate, tsr):
    """MRC 1.0, 6.2.2.3."""
    pair = Pair({"link_rate": rate})
    pair.post(bytes(40 * MTU))
    pair.run(4)
    stamps = [(s.time, Ether(s.frame)[layers.TSETH]) for s in pair.sent(Write)]
    assert {tseth.tsr for _, tseth in stamps} == {tsr}
    in_128_ns = all(abs(tseth.tx_timestamp - time / 128e-9) <= 1 for time, tseth in stamps)
    assert in_128_ns == (tsr == 0)


def test_a_write_that_was_sacked_can_still_be_refused():
    """MRC 1.0, 7.2.1."""
    pair = Pair()
    pair.fate = lambda s: [(pair.rtt, s.frame)] if s.is_new_data and pair.index(s) == 0 else None
    pair.post(b"late")
    pair.post(b"wrong", key=1)
    pair.run(0.9)
    assert pair.sent(Sack) and not pair.completions
    pair.run(2)
    assert [done.ok for done in pair.completions] == [True, False]


@pytest.mark.parametrize("op", EndpointOp)
def test_an_endpoint_operation_goes_to_qp_2_and_its_id_is_echoed(op):
    """MRC 1.0, 7.3 and 7.4.7."""
    pair = Pair()
    request = template(pair.fabric, 0, 1, 0, 1).frame(EndpointRequest(0xBEEF, op, 3), Dscp.DATA)
    (reply,) = [r for r in answers_to(pair, request) if type(decode(r).packet) is EndpointResponse]
    bths = [Ether(frame)[layers.BTH] for frame in (request, reply)]
    assert [(bth.dqp, bth.psn) for bth in bths] == [(2, 0xBEEF)] * 2
    assert (decode(reply).packet.op, decode(reply).dscp) == (op, Dscp.CONTROL)


def test_each_qp_has_a_timeout_of_its_own():
    """MRC 1.0, 7.4.1."""
    pair = Pair(options=QpOptions(timeout=19))
    slower, _ = pair.connect(QpOptions(timeout=21))
    pair.fate = lambda s: []
    pair.post(b"a")
    pair.post(b"b", qp=slower)
    pair.run(2.5 / pair.rtt)
    resends = [(bytes(s.packet.payload), s.time) for s in pair.sent(Write) if s.packet.resent]
    first = dict(reversed(resends))
    assert first == pytest.approx({b"a": 1.024e-6 * 2**19, b"b": 1.024e-6 * 2**21}, rel=0.01)


def test_a_resend_after_a_nack_waits_the_first_timeout_again():
    """MRC 1.0, 7.4.4."""
    pair, timer = Pair(options=QpOptions(timeout=19, retry_linear=0)), 1.024e-6 * 2**19
    pair.fate = lambda s: []
    pair.post(b"data")
    pair.run(8 * timer / pair.rtt)
    *_, before, last = pair.sent(Write)
    assert last.time - before.time == pytest.approx(4 * timer, rel=0.01)
    pair.seen.clear()
    nack = Nack(
        pair.near.address.number, pair.far.address.number, True, NackReason.NO_RESOURCE,
        last.parsed.ev, last.packet.psn, last.packet.timestamp,
    )  # fmt: skip
    nacked_at = pair.clock.now
    frame = template(pair.fabric, 1, 0, 0, 0).frame(nack, Dscp.CONTROL)
    pair.agents[0].receive(frame, 0, nacked_at)
    pair.run(1.5 * timer / pair.rtt)
    waits = [(s.time - nacked_at) / timer for s in pair.sent(Write)]
    assert waits == pytest.approx([0, 1], abs=0.01)


def test_sacks_bring_one_resend_for_each_transmission_that_was_lost():
    """MRC 1.0, 7.4.5."""
    pair = Pair()

    def copies():
        return [s for s in pair.sent(Write) if pair.index(s) == 5]

    pair.fate = lambda s: [] if s in copies()[:2] else None
    pair.post(bytes(150 * MTU))
    pair.run(25)
    assert pair.completions[0].ok and pair.sender.counters.timeouts == 0
    assert len(copies()) == 3 and pair.sender.counters.retransmits == 2


def test_the_psn_of_a_probe_is_neither_read_nor_reflected():
    """MRC 1.0, 7.4.6."""
    pair = Pair(options=QpOptions(first_psn=77))
    probe = Probe(pair.far.address.number, pair.near.address.number, 1, 9, False)
    frame = Ether(template(pair.fabric, 0, 1, 0, 0).frame(probe, Dscp.DATA))
    frame[layers.BTH].psn, frame[layers.BTH].icrc = 77, None
    (reply,) = answers_to(pair, frame)
    assert (Ether(reply)[layers.BTH].psn, decode(reply).packet.cack_psn) == (0, 76)


def test_a_penalty_is_off_by_default_and_belongs_to_one_qp():
    """MRC 1.0, 7.5.1."""
    pair = Pair()
    other, _ = pair.connect()
    pair.far.responder.set_penalty(64)
    pair.post(b"a")
    pair.post(b"b", qp=other)
    pair.run(2)
    penalties = {s.packet.qp: s.packet.penalty for s in pair.sent(Sack)}
    assert penalties == {pair.near.address.number: 64, other.address.number: 0}


@pytest.mark.parametrize("ev", [0x1001_C001, 0x0000_1234, 0xFFFF_0001])
def test_sacks_and_nacks_reflect_any_entropy_and_the_timestamp(ev):
    """MRC 1.0, 7.4.4, 7.5.2.1 and 7.5.2.3."""
    pair = Pair(options=FROM_ZERO)
    remote = pair.region.remote
    frame = layers.encapsulate("fc00::", "fd00::1", "fd00::2", ev=ev)
    frame /= layers.BTH(dqp=pair.far.address.number, a=1, rtx=1) / layers.METH()
    frame /= layers.TSETH(tx_timestamp=4321)
    frame /= layers.RETH(va=remote.address, r_key=remote.key, dmalen=400) / bytes(400)
    frame = bytes(frame)
    replies = [decode(answers_to(pair, each)[0]).packet for each in (trimmed(frame), frame)]
    assert [(type(r), r.ev, r.timestamp, r.resent) for r in replies] == [
        (Nack, ev, 4321, True),
        (Sack, ev, 4321, True),
    ]


def test_sacks_carry_no_mpr_and_a_requester_ignores_one():
    """MRC 1.0, 7.5.4."""
    pair = Pair({"transport.receive_window": 1})

    def widen(seen):
        if isinstance(seen.packet, Sack):
            headers = template(pair.fabric, 1, 0, *seen.path)
            return [(0, headers.frame(replace(seen.packet, mpr=32), Dscp.CONTROL))]
        return [] if isinstance(seen.packet, Write) and pair.index(seen) == 3 else None

    pair.fate = widen
    pair.post(bytes(300 * MTU))
    pair.run(60)
    assert {s.packet.mpr for s in pair.sent(Sack)} == {0}
    assert max(map(pair.index, pair.sent(Write))) == 3 + 127


def test_the_udp_port_is_a_setting_and_the_checksum_is_zero():
    """MRC 1.0, 7.5.5.2."""
    pair = Pair({"udp_port": 5000})
    pair.post(b"data")
    _, frame = pair.agents[0].transmit(0)[0]
    sent = [Ether(each)[UDP] for each in (frame, *answers_to(pair, frame))]
    assert [(udp.dport, udp.chksum) for udp in sent] == [(5000, 0)] * 3
    assert pair.region.bytes[:4] == b"data"


def test_an_old_sack_does_not_count_its_bytes_again():
    """MRC 1.0, 8.3.1 and 8.4."""
    pair = Pair(options=FROM_ZERO)
    pair.fate = lambda s: [] if isinstance(s.packet, Write) and pair.index(s) >= 12 else None
    pair.post(bytes(20 * MTU))
    pair.run(1.5)
    sacks = [s.packet for s in pair.sent(Sack)]
    in_flight = 20 * (MTU + 48 + 40) - 256 * max(sack.received_units for sack in sacks)
    assert len(sacks) > 1 and pair.near.space.bytes_in_flight == in_flight
    for sack in sacks:
        pair.inject(sack, sender=1)
    assert pair.near.space.bytes_in_flight == in_flight


def test_a_sender_rotates_through_its_evs_and_finds_the_one_that_is_dead():
    """MRC 1.0, 9.3.1."""
    pair = Pair()
    pair.post(bytes(40 * MTU))
    pair.run(5)
    assert list(Counter(s.path for s in pair.sent(Write)).values()) == [10] * 4
    pair.fate = lambda s: [] if s.path == (1, 0) else None
    pair.post(bytes(1000 * MTU))
    pair.run(20)
    assert [path for path, state in pair.states().items() if state == "assumed_bad"] == [(1, 0)]
    pair.seen.clear()
    pair.run(5)
    assert {s.path for s in pair.sent(Write)} == {(0, 0), (0, 1), (1, 1)}


def test_switches_mark_by_default():
    """MRC 1.0, 9.3.1."""
    fabric = {"planes": 1, "leaves": 2, "spines": 1, "hosts_per_leaf": 2}
    with Lab.start(fabric, sim=True) as lab:
        lab.start_job(JobSpec("stream", ((0, 2), (1, 3)), size=200_000)).wait()
        at_switch = sum(port.marked for port in lab.switch("p0l0").tables().ports)
        assert at_switch == sum(host.counters.marked for host in lab.stats().values()) > 0


def test_a_reply_on_another_plane_counts_for_the_path_that_it_echoes():
    """MRC 1.0, 9.3.2."""
    pair = Pair()
    pair.fate = lambda s: []
    pair.post(b"data")
    pair.run(0.1)
    (sent,) = pair.sent(Write)
    sack = decode(answers_to(pair, with_traffic_class(sent.frame, ecn=3))[0]).packet
    pair.inject(replace(sack, advice=Advice.ALWAYS_SKIP), sender=1, plane=1 - sent.path[0])
    assert [path for path, state in pair.states().items() if state != "good"] == [sent.path]


@pytest.mark.parametrize("syndrome", [0x00, 0x20, Syndrome.SEQUENCE_ERROR, 0x64])
def test_an_ack_with_a_syndrome_that_mrc_lacks_is_dropped_and_counted(syndrome):
    """MRC 1.0, 6.2.4."""
    pair = Pair(options=FROM_ZERO)
    pair.fate = lambda s: []
    pair.post(b"data")
    pair.run(0.1)
    pair.inject(Ack(pair.near.address.number, 0, syndrome, 1), sender=1)
    assert pair.sender.counters.bad_frames == {"reserved syndrome": 1}
    assert not pair.completions and pair.near.state == "ready"
