"""The states of an EV, and that the transport takes an EV for no more than a number."""

from collections import Counter

import pytest

from mrclab.host_agent.multipath.path import Evidence, EvState
from mrclab.host_agent.wire.packets import Write
from mrclab.topo.forwarding import OuterAddresses
from support.pair import MTU, Pair

WAYS_TO = {
    EvState.GOOD: [],
    EvState.SUSPECT: [Evidence.OVERDUE_PACKET],
    EvState.ASSUMED_BAD: [Evidence.FAILURE],
}


@pytest.mark.parametrize(
    ("start", "outcomes"),
    [
        (EvState.GOOD, ["skip", "good", "assumed_bad", "good"]),
        (EvState.SUSPECT, ["skip", "good", "assumed_bad", "skip"]),
        (EvState.ASSUMED_BAD, ["assumed_bad", "assumed_bad", "assumed_bad", "good"]),
    ],
)
def test_each_kind_of_evidence_in_each_state(start, outcomes):
    for evidence, outcome in zip(Evidence, outcomes, strict=True):
        table = Pair().ends[0].peers[1].table
        path = table.usable[0][0]
        for step in *WAYS_TO[start], evidence:
            table.weigh(path, step)
        assert path.state(0) == outcome
        assert (path in table.usable[0]) == path.usable == (outcome == "good")


class Hashed:
    """As with ECMP: an EV's bits mean nothing, and a sender cannot know its route."""

    PLANES = {0x0BAD_CAFE: 0, 0x0000_0007: 0, 0x1234_5678: 1, 0x7FFF_0001: 1, 0x0042_0042: 1}  # noqa: RUF012

    def __init__(self, fabric):
        pass

    def evs(self, source, destination, plane):
        return [ev for ev in self.PLANES if self.PLANES[ev] == plane]

    def plane_of(self, source, destination, ev):
        return self.PLANES.get(ev)

    def outer_addresses(self, source, destination, ev):
        return OuterAddresses(bytes(6), bytes(6), bytes(16), bytes(16))

    def route(self, source, destination, ev):
        return ()


@pytest.mark.parametrize("kind", ["mrc", "roce"])
def test_the_transport_runs_on_evs_that_say_nothing_of_their_route(monkeypatch, kind):
    monkeypatch.setattr("mrclab.topo.fabric.Srv6", Hashed)
    pair = Pair({"transport.kind": kind, "transport.convergence": "5 rtt"})
    pair.fate = lambda seen: [] if seen.parsed.ev == pair.seen[0].parsed.ev else None
    pair.post(b"\1" * 300 * MTU)
    pair.run(100)
    assert pair.completions[0].ok and pair.region.bytes[: 300 * MTU] == b"\1" * 300 * MTU
    used = Counter(seen.parsed.ev for seen in pair.sent(Write))
    assert set(used) <= set(Hashed.PLANES) and len(used) == {"mrc": 5, "roce": 2}[kind]
    assert {event.kind for event in pair.events()} == {{"mrc": "retired", "roce": "moved"}[kind]}
