"""Spraying, the four states of an EV, and ports that fail."""

from collections import Counter

import pytest

from mrclab.host_agent.multipath.monitor import MAX_REVIVAL_PROBES
from mrclab.host_agent.wire.packets import (
    Advice,
    EndpointOp,
    EndpointRequest,
    EndpointResponse,
    Sack,
    Write,
)
from mrclab.topo import names
from mrclab.topo.frames import Dscp
from support.pair import MTU, Pair, trimmed


def busy(overrides=None):
    pair = Pair(overrides)
    for _ in range(20):
        pair.post(bytes(500 * MTU))
    return pair


def paths_used(pair, rtts):
    pair.seen.clear()
    pair.run(rtts)
    return Counter(s.path for s in pair.sent(Write))


def reasons(events, kind):
    return [event.details["reason"] for event in events if event.kind == kind]


def cut(path):
    return lambda seen: [] if seen.path == path else None


def test_every_path_of_every_plane_gets_the_same_share_in_a_changing_order():
    pair = busy({"planes": 3, "spines": 4})
    used = paths_used(pair, 10)
    assert len(used) == 12 and max(used.values()) - min(used.values()) <= 1
    spines = [s.path[1] for s in pair.sent(Write) if s.path[0] == 0]
    assert len({tuple(spines[at : at + 4]) for at in range(0, 80, 4)}) > 5


def test_a_lost_packet_retires_its_path_and_probes_bring_it_back():
    pair = busy()
    pair.fate = lambda s: [] if s.is_new_data and pair.index(s) == 9 else None
    while not pair.sender.counters.retransmits:
        pair.run(0.25)
    assert pair.states()[pair.sent(Write)[9].path] == "assumed_bad"
    assert reasons(pair.events(), "retired") == ["a packet was lost"]
    pair.run(5)
    assert set(pair.states().values()) == {"good"}
    assert len(paths_used(pair, 2)) == 4


def test_a_dead_path_is_suspended_and_then_retired():
    pair = busy()
    pair.fate = cut((0, 1))
    pair.run(3)
    assert pair.states()[0, 1] == "skip"
    assert (0, 1) not in paths_used(pair, 10)
    assert pair.states()[0, 1] == "assumed_bad"
    assert reasons(pair.events(), "retired") == ["3 probes went unanswered"]


def test_a_stall_of_the_peer_retires_nothing():
    pair = busy()
    pair.run(3)
    wakes = pair.clock.now + 5
    pair.fate = lambda s: [(wakes - s.time, s.frame)] if s.sender == 0 and s.time < wakes else None
    pair.run(5 / pair.rtt + 10)
    assert pair.sender.counters.paths_retired == 0
    assert len(paths_used(pair, 5)) == 4


def test_one_path_stays_in_use_when_all_look_dead():
    pair = busy()
    pair.fate = lambda s: []
    pair.run(10)
    assert sum(paths_used(pair, 50).values()) > 0
    assert len(pair.ends[0].peers[1].table.all_usable()) == 1


def test_a_backup_of_the_same_plane_takes_a_retired_paths_place_and_keeps_it():
    pair = busy({"spines": 8, "transport.active_paths": 4})
    before = set(paths_used(pair, 2))
    victim = min(before)
    pair.fate = cut(victim)
    pair.run(10)
    during = set(paths_used(pair, 3))
    assert before - during == {victim}
    assert [plane for plane, _ in during - before] == [victim[0]]
    pair.fate = lambda s: None
    pair.run(10)
    assert pair.states()[victim] == "good"
    assert set(paths_used(pair, 3)) == during


def test_a_flapping_path_must_pass_more_probes_up_to_a_cap_and_is_forgiven():
    pair = busy({"link_rate": "100Gbit", "link_delay": "0s"})
    peer = pair.ends[0].peers[1]
    path = peer.table.paths[names.entropy(0, 0)]
    for pause in [20] * 5 + [2000, 20]:
        peer.monitor.retire(path, "a test", pair.clock.now)
        pair.ends[0]._schedule_peer(peer)
        pair.run(pause)
    needed = [int(reason.split()[0]) for reason in reasons(pair.events(), "revived")]
    assert needed == [2, 4, 7, *[MAX_REVIVAL_PROBES] * 3, 2]


def test_a_skipped_path_misses_one_turn():
    pair = Pair({"planes": 1, "spines": 4})
    table = pair.ends[0].peers[1].table
    marked = table.paths[names.entropy(0, 2)]
    table.on_feedback(marked, 0, congested=True, now=0)
    assert marked.state(0) == "skip"
    assert Counter(table.choose(0, 0).spine for _ in range(7)) == {0: 2, 1: 2, 2: 1, 3: 2}
    assert marked.state(0) == "good"


def test_always_skip_retires_a_path():
    pair = busy()
    pair.run(1)
    sack = pair.sent(Sack)[0]
    sack.packet.advice = Advice.ALWAYS_SKIP
    pair.inject(sack.packet, sender=1)
    assert pair.states()[sack.path] == "assumed_bad"


def test_replies_go_back_the_way_the_request_came_unless_that_is_known_to_be_bad():
    pair = busy()
    pair.run(3)
    assert all(s.parsed.ev == s.packet.ev for s in pair.sent(Sack))
    pair.ends[1].set_denylist([names.spine(0, 0)])
    pair.seen.clear()
    pair.run(10)
    answered = {names.entropy_path(s.packet.ev) for s in pair.sent(Sack)}
    assert (0, 0) in answered and (0, 0) not in {s.path for s in pair.sent(Sack)}


def test_an_ev_probe_is_answered_on_its_own_path_even_if_denied():
    pair = Pair()
    pair.ends[1].set_denylist([names.spine(1, 1)])
    path = pair.near.peer.table.find(names.entropy(1, 1))
    pair.sender.send(path.template, EndpointRequest(0x1234, EndpointOp.EV_PROBE), Dscp.DATA, 0)
    pair.run(1)
    (reply,) = pair.sent(EndpointResponse)
    assert (reply.packet.id, reply.path, reply.parsed.dscp) == (0x1234, (1, 1), Dscp.CONTROL)


def test_a_denied_path_carries_no_data_until_it_is_allowed():
    pair = busy()
    pair.ends[0].set_denylist([names.link(names.leaf(0, 1), names.spine(0, 1))])
    assert set(paths_used(pair, 3)) == {(0, 0), (1, 0), (1, 1)}
    assert pair.states()[0, 1] == "denied"
    pair.ends[0].set_denylist([])
    assert len(paths_used(pair, 3)) == 4


@pytest.mark.parametrize("host", [0, 1])
def test_a_failed_port_is_left_and_its_peer_is_told_both_times(host):
    pair = busy()
    pair.run(2)
    for up, mask, planes in (False, 0b10, {1}), (True, 0b11, {0, 1}):
        pair.seen.clear()
        pair.ends[host].set_port(0, up, pair.clock.now)
        pair.run(3)
        updates = [s for s in pair.sent(EndpointRequest) if s.packet.op == EndpointOp.PORT_STATUS]
        assert [(s.sender, s.packet.port_mask) for s in updates] == [(host, mask)]
        assert {plane for plane, _ in paths_used(pair, 3)} == planes
    assert set(reasons(pair.events(1 - host), "retired")) == {f"h{host} says that its port is down"}


def test_a_lost_port_status_update_is_sent_again():
    pair = Pair()
    pair.fate = lambda s: [] if len(pair.seen) == 1 else None
    pair.ends[1].set_port(0, False, 0)
    pair.run(2)
    assert (pair.states()[0, 0], pair.states()[1, 0]) == ("assumed_bad", "good")


def test_with_failover_off_a_dead_path_stays_in_use():
    pair = busy({"transport.failover": False})
    pair.fate = cut((0, 1))
    pair.run(30)
    assert (0, 1) in paths_used(pair, 60)
    assert pair.sender.counters.paths_retired == 0


def test_an_ev_probe_is_echoed_even_if_its_ev_is_none_of_ours():
    """MRC 1.0, 7.4.7."""
    pair = Pair()
    path = pair.near.peer.table.find(names.entropy(1, 1))
    path.template.ev = 0x0BAD_F00D
    pair.sender.send(path.template, EndpointRequest(0x1234, EndpointOp.EV_PROBE), Dscp.DATA, 0)
    pair.run(1)
    (request,), (reply,) = pair.sent(EndpointRequest), pair.sent(EndpointResponse)
    assert request.parsed.ev == 0x0BAD_F00D
    assert (reply.packet.id, reply.parsed.dscp) == (0x1234, Dscp.CONTROL)


def with_policy(tmp_path, choose):
    (tmp_path / "own.py").write_text(
        "from mrclab.lab import PathPolicy\n"
        "class Own(PathPolicy):\n"
        "    calls = 0\n"
        "    def choose(self, plane, paths):\n"
        "        self.calls += 1\n"
        f"        return {choose}\n"
    )
    return Pair({"spines": 1, "transport.path_policy": f"{tmp_path}/own.py:Own"})


def test_a_policy_that_passes_is_asked_again_without_a_timeout(tmp_path):
    pair = with_policy(tmp_path, "paths[0] if self.calls % 7 == 0 else None")
    pair.post(bytes(10 * MTU))
    pair.run(6)
    assert pair.completions[0].ok and pair.sender.counters.timeouts == 0


def test_a_policy_that_always_passes_is_asked_ever_less_often_until_the_qp_gives_up(tmp_path):
    pair = with_policy(tmp_path, "None")
    pair.post(b"data")
    pair.run(26 / pair.rtt)
    assert not pair.completions[0].ok
    assert 100 < pair.near.peer.table._policy.calls < 500


def test_a_resend_takes_the_nacked_ev_if_the_policy_will_have_no_other(tmp_path):
    pair = with_policy(tmp_path, "paths[0] if plane == 0 else None")
    pair.fate = lambda s: [(0, trimmed(s.frame))] if s.is_new_data else None
    pair.post(bytes(MTU))
    pair.run(3)
    assert pair.completions[0].ok and {s.path for s in pair.sent(Write)} == {(0, 0)}
