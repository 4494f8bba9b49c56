"""`failover` has one meaning for every transport, and respects a fault's direction."""

import dataclasses

import pytest

from mrclab.drills import load_drill
from mrclab.drills.judge.failover import Crossing
from mrclab.drills.run.player import Player
from mrclab.lab import Lab
from support.drills import FABRIC, OUTAGE, simulate, small_drill

BASELINE = FABRIC | {"spines": 1, "transport": {"kind": "roce"}}
CHECKS = [{"check": "failover", "max": "5 rtt"}, {"check": "stall", "min": "0s"}]
ONE_WAY = OUTAGE | {"do": "link-loss", "loss": "100%", "one_way": True}
FORWARD, BACKWARD = ONE_WAY | {"target": "p0l0-p0s0"}, ONE_WAY | {"target": "p0s0-p0l0"}


@pytest.mark.parametrize("fault", [OUTAGE, FORWARD, BACKWARD])
def test_a_sender_that_waits_a_fault_out_has_not_failed_over(fault):
    result = simulate(fabric=BASELINE, timeline=[fault], checks=CHECKS)
    _, failover, stall = result.checks
    (outage,) = result.runs[0].faults
    assert not failover.passed
    assert outage.end - outage.start < failover.value == outage.failover
    assert failover.value == pytest.approx(stall.value, rel=0.25)


def test_a_fault_that_only_replies_meet_costs_a_sprayer_nothing():
    checks = [*CHECKS, {"check": "resends", "max": 0}, {"check": "faulty-path-use", "max": "1%"}]
    _, failover, _, resends, use = simulate(timeline=[BACKWARD], checks=checks).checks
    assert (failover.passed, failover.value, resends.value) == (True, 0, 0)
    assert use.measured == "the traffic has no path through a fault"
    assert 0 < simulate(timeline=[FORWARD], checks=CHECKS).checks[1].value < failover.max


def test_data_that_never_gets_through_has_no_failover():
    cut_off = {"do": "link-down", "target": "p*l0-p*s*", "at": "1s"}
    result = simulate(timeline=[cut_off], checks=[{"check": "failover", "max": "1h"}])
    assert not result.checks[-1].passed
    assert result.checks[-1].measured.endswith("never got through")


def test_a_short_outage_reads_the_same_in_a_run_twenty_times_as_long():
    checks = [
        {"check": "goodput", "phase": "during", "min": "1%", "of": "before"},
        {"check": "failover", "max": "1s"},
        {"check": "recovery", "max": "9s"},
    ]
    timeline = [OUTAGE | {"target": "h0-p0l0", "lasts": "20 frames"}]
    short, long = (
        simulate(duration=f"{frames} frames", timeline=timeline, checks=checks).checks[1:]
        for frames in (200, 4000)
    )
    assert [check.value for check in short] == [check.value for check in long]
    assert short[0].value == pytest.approx(0.55, abs=0.1)


def test_data_that_escaped_a_fault_while_it_was_being_injected_did_not_meet_it():
    plan = load_drill(small_drill(timeline=[OUTAGE]), sim=True)
    with Lab.start(FABRIC, sim=True) as lab:
        recording = Player(lab, plan, plan.scenarios[0], lambda share: None).play(repair=False)
    (outage,) = recording.outages
    slow = dataclasses.replace(outage, start=outage.start - 0.5, injection_time=0.5)
    (start, end), (slow_start, slow_end) = (
        Crossing(recording, each).failover() for each in (outage, slow)
    )
    assert slow_end == end
    assert slow_start == pytest.approx(start, abs=plan.scenarios[0].sizing.base_rtt)
