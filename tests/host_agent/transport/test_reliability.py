"""SACKs, NACKs, the windows and the retry timer."""

import random
from collections import defaultdict

import pytest

from mrclab.host_agent.transport.retry import MAX_TIMEOUT
from mrclab.host_agent.transport.verbs import QpOptions, Status
from mrclab.host_agent.wire.packets import (
    Ack,
    Advice,
    EndpointRequest,
    Nack,
    NackReason,
    Opcode,
    Probe,
    Sack,
    Write,
)
from mrclab.topo.frames import Dscp
from support.pair import MTU, Pair, trimmed, with_traffic_class

FROM_ZERO = QpOptions(first_psn=0)


def middle(pair, psn, ack_request=False, resent=False):
    remote = pair.region.remote
    return Write(
        Opcode.WRITE_MIDDLE, pair.far.address.number, psn % 2**24, ack_request, resent, 0, 1, 77,
        False, remote.address, remote.key, 1 << 30, None, bytes(MTU),
    )  # fmt: skip


def resent(pair):
    return [pair.index(s) for s in pair.sent(Write) if s.packet.resent]


def test_a_sack_follows_each_16_kib():
    pair = Pair(options=FROM_ZERO)
    answered = [psn for psn in range(12) if pair.inject(middle(pair, psn))]
    assert answered == [4, 9]


def test_a_sack_echoes_its_trigger_and_shows_what_has_arrived():
    """MRC 1.0, 7.5.2.2."""
    pair = Pair(options=FROM_ZERO)
    for psn in 0, 1, 3:
        pair.inject(middle(pair, psn))
    (sack,) = pair.inject(middle(pair, 6, resent=True), plane=1, spine=1)
    assert (sack.cack_psn, sack.trigger, sack.out_of_order) == (1, 5, 2)
    assert (sack.bitmap_offset, sack.bitmap) == (0, 0b100101)
    assert (sack.ev, sack.timestamp, sack.resent) == (0x1001_C001, 77, True)
    assert sack.received_units == -(-4 * (MTU + 48 + 40) // 256)


def test_the_bitmap_starts_at_the_lowest_psn_not_yet_sacked():
    """MRC 1.0, 7.5.2.2.

    These are the numbers of that section's example.
    """
    pair = Pair(options=QpOptions(first_psn=405))
    for psn in 405, *range(800, 1200):
        pair.inject(middle(pair, psn, ack_request=True))
    for psn in 673, 704, 705:
        assert pair.inject(middle(pair, psn)) == []
    (sack,) = pair.inject(middle(pair, 680, ack_request=True))
    assert (sack.cack_psn, sack.bitmap_offset) == (405, 268)
    assert sack.bitmap == sum(1 << psn - 673 for psn in (673, 680, 704, 705))


def test_a_packet_that_asked_for_a_sack_early_gets_another_when_the_hole_fills():
    """MRC 1.0, 7.5.2."""
    pair = Pair(options=FROM_ZERO)
    assert len(pair.inject(middle(pair, 2, ack_request=True))) == 1
    assert pair.inject(middle(pair, 0)) == []
    sack, ack = pair.inject(middle(pair, 1))
    assert sack.cack_psn == ack.psn == 2


def test_the_last_packet_before_a_pause_asks_for_a_sack():
    """MRC 1.0, 7.5.2."""
    pair = Pair()
    pair.post(bytes(3 * MTU))
    pair.run(1)
    assert [s.packet.ack_request for s in pair.sent(Write)][1:] == [False, True]


@pytest.mark.parametrize("window, every", [(5, 2), (6, 3), (7, 3), (9, 4)])
def test_a_small_window_asks_for_a_sack_when_half_of_it_has_gone(window, every):
    pair = Pair({"nscc.max_cwnd": int((window + 0.5) * (MTU + 88))})
    pair.post(bytes(20 * MTU))
    pair.run(1)
    asked = [s.packet.ack_request for s in pair.sent(Write)]
    assert asked[: every + 1] == [True] + [False] * (every - 1) + [True]


def test_a_marked_packet_is_sacked_at_once_with_skip_once():
    pair = Pair()
    pair.fate = lambda s: (
        [(0, with_traffic_class(s.frame, ecn=3))] if s.is_new_data and pair.index(s) == 1 else None
    )
    pair.post(bytes(3 * MTU))
    pair.run(1)
    marked = [s.packet.ev for s in pair.sent(Sack) if s.packet.advice == Advice.SKIP_ONCE]
    assert marked == [pair.sent(Write)[1].parsed.ev]


def test_a_duplicate_is_acknowledged_again_but_not_counted_or_placed():
    """MRC 1.0, 6.3.1."""
    pair = Pair()
    pair.post(b"first")
    pair.run(1)
    pair.region.bytes[:5] = b"later"
    sack, ack = pair.inject(pair.sent(Write)[0].packet)
    assert sack.received_units == pair.sent(Sack)[0].packet.received_units
    assert ack == pair.sent(Ack)[0].packet
    assert pair.region.bytes[:5] == b"later"


def test_the_receive_window_takes_128_times_mpr_packets():
    pair = Pair({"transport.receive_window": 1}, FROM_ZERO)
    assert isinstance(pair.inject(middle(pair, 127, ack_request=True))[0], Sack)
    (nack,) = pair.inject(middle(pair, 128))
    assert (nack.reason, nack.psn) == (NackReason.PSN_OOR_WINDOW, 128)


def test_a_sender_stops_at_the_edge_of_the_receive_window():
    """MRC 1.0, 7.4.4."""
    pair = Pair({"transport.receive_window": 1})
    pair.fate = lambda s: [] if isinstance(s.packet, Write) and pair.index(s) == 0 else None
    pair.post(bytes(300 * MTU))
    pair.run(60)
    assert max(map(pair.index, pair.sent(Write))) == 127


def test_a_probe_gets_a_sack_with_its_id():
    """MRC 1.0, 7.4.6 and 7.5."""
    pair = Pair(options=FROM_ZERO)
    (sack,) = pair.inject(
        Probe(pair.far.address.number, pair.near.address.number, 0xBEEF, 9, False)
    )
    assert (sack.answers_probe, sack.trigger, sack.timestamp) == (True, 0xBEEF, 9)
    assert sack.cack_psn == 2**24 - 1


@pytest.mark.parametrize("lost", [{5}, {0, 1, 2}, {7, 20, 21, 39}, {39}])
def test_only_what_is_missing_is_resent_and_with_no_timeout(lost):
    """MRC 1.0, 6.2.3."""
    pair = Pair()
    pair.fate = lambda s: [] if s.is_new_data and pair.index(s) in lost else None
    pair.post(bytes(40 * MTU))
    pair.run(15)
    assert pair.completions[0].ok
    assert sorted(resent(pair)) == sorted(lost)
    assert {s.parsed.dscp for s in pair.sent(Write) if s.packet.resent} == {Dscp.RESENT}
    assert pair.sender.counters.timeouts == 0


@pytest.mark.parametrize(("lost", "round_trips", "probes"), [(37, 2, 1), (39, 2.5, 4)])
def test_a_loss_at_the_end_of_a_burst_is_proven_by_a_probe(lost, round_trips, probes):
    """The last packet's SACK points to the hole. Without that SACK, every path is in doubt."""
    pair = Pair()
    pair.post(bytes(400 * MTU))
    pair.run(40)  # so that the round trip, half the nominal one, has been measured
    pair.seen.clear()
    pair.fate = lambda s: [] if s.is_new_data and pair.index(s) == 400 + lost else None
    pair.post(bytes(40 * MTU))
    pair.run(10)
    *_, last, resend = writes = pair.sent(Write)
    assert resent(pair) == [400 + lost]
    assert resend.time - last.time == pytest.approx(round_trips * pair.rtt / 2, rel=0.05)
    asked = [(s.path, s.parsed.dscp) for s in pair.sent(Probe)]
    assert len(asked) == probes and (writes[lost].path, Dscp.DATA) in asked
    assert pair.sender.counters.paths_retired == 1


@pytest.mark.parametrize("lost", range(10, 20))
def test_a_loss_within_a_burst_is_resent_before_it_is_overdue(lost):
    pair = Pair()
    pair.fate = lambda s: [] if s.is_new_data and pair.index(s) == lost else None
    pair.post(bytes(100 * MTU))
    pair.run(10)
    (resend,) = (s for s in pair.sent(Write) if s.packet.resent)
    assert pair.index(resend) == lost
    assert resend.time < pair.sent(EndpointRequest)[0].time, "its path was suspended first"


def test_bursts_that_lose_nothing_cost_no_probe():
    pair = Pair()
    for packets in 1, 3, 40, 2, 100:
        pair.post(bytes(packets * MTU))
        pair.run(10)
    assert len(pair.completions) == 5 and pair.sent(Probe) == []


def test_a_slow_path_causes_no_resend():
    """MRC 1.0, 7.4.5."""
    pair = Pair()
    full_queues = 36 * pair.rtt / 8
    is_held = lambda s: s.path == (0, 0) and s.parsed.dscp != Dscp.CONTROL  # noqa: E731
    pair.fate = lambda s: [(full_queues, s.frame)] if is_held(s) else None
    pair.post(bytes(200 * MTU))
    pair.run(40)
    assert pair.completions[0].ok
    assert (resent(pair), pair.sender.counters.paths_retired) == ([], 0)


@pytest.mark.parametrize("seed", range(8))
def test_replies_that_overtake_each_other_prove_no_loss(seed):
    """The window is many bitmaps wide, so a SACK counts arrivals that it does not name."""
    pair, rng = Pair({"link_rate": "100Gbit", "mtu": 256}), random.Random(seed)
    delays = defaultdict(lambda: rng.uniform(0, 0.6) * pair.rtt)
    pair.fate = lambda seen: [(delays[seen.sender, seen.path], seen.frame)]
    pair.post(bytes(3000 * 256))
    pair.run(40)
    assert [completion.status for completion in pair.completions] == [Status.SUCCESS]
    assert resent(pair) == []
    assert pair.sender.counters.paths_retired == 0


@pytest.mark.parametrize(
    ("dscp", "reason"),
    [(Dscp.TRIMMED, NackReason.TRIMMED), (Dscp.TRIMMED_LAST_HOP, NackReason.TRIMMED_LASTHOP)],
)
def test_a_trim_brings_a_nack_and_a_resend_and_retires_nothing(dscp, reason):
    """MRC 1.0, 6.2.3, 7.4.4, 7.5.3 and 7.5.5.6."""
    pair = Pair()
    pair.fate = lambda s: (
        [(0, trimmed(s.frame, dscp))] if s.is_new_data and pair.index(s) == 2 else None
    )
    pair.post(b"\1" * 3 * MTU)
    pair.run(0.7)
    original, (nack,) = pair.sent(Write)[2], pair.sent(Nack)
    assert (nack.packet.reason, nack.packet.psn) == (reason, original.packet.psn)
    assert (nack.packet.ev, nack.parsed.udp_length) == (original.parsed.ev, MTU + 48)
    assert pair.region.bytes[2 * MTU] == 0
    assert pair.states()[original.path] == ("skip" if dscp == Dscp.TRIMMED else "good")
    pair.run(10)
    assert resent(pair) == [2] and pair.sent(Write)[-1].path != original.path
    assert pair.completions[0].ok and pair.sender.counters.paths_retired == 0


@pytest.mark.parametrize(
    "reason",
    [
        NackReason.NO_BITMAP,
        NackReason.NO_PKT_BUFFER,
        NackReason.NO_RESOURCE,
        NackReason.PSN_OOR_WINDOW,
    ],
)
def test_a_nack_for_want_of_resources_brings_a_resend(reason):
    """MRC 1.0, 7.4.4."""
    pair = Pair()
    pair.far.responder.refuse(reason, 2)
    pair.post(b"data")
    pair.run(3)
    assert [s.packet.reason for s in pair.sent(Nack)] == [reason] * 2
    assert resent(pair) == [0, 0] and pair.completions[0].ok


def test_an_unexpected_event_fails_the_qp():
    """MRC 1.0, 7.4.4."""
    pair = Pair()
    pair.far.responder.refuse(NackReason.UNEXP_EVENT, 1)
    pair.post(b"data")
    pair.run(1)
    assert pair.completions[0].status is Status.REMOTE_OPERATIONAL_ERROR


def test_nacks_use_up_the_retries():
    """MRC 1.0, 7.4.4."""
    pair = Pair(options=QpOptions(retry_linear=2, retry_exponential=1))
    pair.far.responder.refuse(NackReason.NO_RESOURCE, 99)
    pair.post(b"data")
    pair.run(5)
    assert len(pair.sent(Write)) == 4
    assert pair.completions[0].status is Status.RETRY_EXCEEDED


def test_a_packet_acknowledged_while_waiting_is_not_resent():
    pair = Pair()
    pair.fate = lambda s: [(0, trimmed(s.frame)), (0, s.frame)] if s.is_new_data else None
    pair.post(b"data")
    pair.run(0.1)
    for port in pair.sender.ports.values():
        port.free_at = pair.rtt
    pair.run(3)
    assert len(pair.sent(Nack)) == 1 and resent(pair) == [] and pair.completions[0].ok


def test_the_retry_timer_is_linear_then_doubles_then_fails():
    """MRC 1.0, 6.2.3, 7.4.1 and 7.4.2."""
    pair = Pair(options=QpOptions(timeout=19, retry_linear=2, retry_exponential=2))
    pair.fate = lambda s: []
    pair.post(b"data")
    pair.run(400)
    timer = 1.024e-6 * 2**19
    times = [s.time for s in pair.sent(Write)] + [pair.events()[-1].time]
    assert [time / timer for time in times] == pytest.approx([0, 1, 2, 3, 5, 9], abs=0.001)
    assert pair.completions[0].status is Status.RETRY_EXCEEDED
    assert pair.near.space.retry.wait(30) == MAX_TIMEOUT


def test_a_sack_completes_nothing_and_a_lost_ack_is_asked_for_again():
    """MRC 1.0, 7.2.1."""
    pair = Pair()
    pair.fate = lambda s: [] if pair.sent(Ack) == [s] else None
    pair.post(b"data")
    pair.run(2)
    assert pair.sent(Sack) and not pair.completions
    pair.run(3)
    assert pair.completions[0].ok and pair.sender.counters.timeouts == 0


def test_an_ack_of_what_was_never_sent_is_ignored():
    pair = Pair(options=FROM_ZERO)
    pair.fate = lambda s: []
    pair.post(b"data")
    pair.run(1)
    pair.inject(Ack(pair.near.address.number, 1, 0x1F, 1), sender=1)
    assert not pair.completions
    assert pair.sender.counters.bad_frames == {"acknowledges what was never sent": 1}


def test_no_more_than_the_congestion_window_is_in_flight():
    """MRC 1.0, 8.3.1 and 8.7."""
    pair = Pair()
    pair.fate = lambda s: []
    pair.post(bytes(100 * MTU))
    pair.run(2)
    assert len(pair.sent(Write)) == int(pair.near.qpcc.control.window // (MTU + 88)) == 24
    assert pair.near.qpcc.recovery.bytes_in_flight == 24 * (MTU + 88)


def test_a_receivers_penalty_slows_the_sender_until_it_is_lifted():
    pair = Pair()
    control = pair.near.qpcc.control
    full = control.window
    pair.far.responder.set_penalty(127)
    pair.post(bytes(400 * MTU))
    pair.run(10)
    assert control.window == MTU + 88
    pair.far.responder.set_penalty(0)
    pair.run(1.5)
    assert control.window == full
