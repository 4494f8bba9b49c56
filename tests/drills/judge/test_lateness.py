"""A live check is judged by the lateness within its own window, and then by the simulator.

The runs here are simulated, and lateness is written into their readings afterwards.
"""

import dataclasses
from datetime import datetime

import pytest

from mrclab.drills import load_drill
from mrclab.drills.judge.summary import summarise
from mrclab.drills.run.player import Player
from mrclab.drills.run.readings import Measured, Readings, Sample
from mrclab.host_agent.daemon.telemetry import Load
from mrclab.lab import JobSpec, Lab
from mrclab.lab.observe.overload import assess
from support.drills import FABRIC, small_drill

EARLY, LATE = {"since": "1s", "until": "2s"}, {"since": "5s", "until": "6s"}
GOODPUT = {"check": "goodput", "of": "line-rate"}


def judge(checks, *, late=0.0, stalled=0.0, at=1.5, loses_a_port=False):
    """The machine lost that time `at` a moment. The simulator knows nothing of the lost port."""
    plan = load_drill(small_drill(checks=checks), sim=True)

    def play(scenario, port_down=False):
        with Lab.start(FABRIC, sim=True) as lab:
            if port_down:
                lab.link("h0-p0l0").down()
            return Player(lab, plan, scenario, lambda share: None).play(repair=False)

    recording = play(plan.scenarios[0], loses_a_port)
    with Lab.start(FABRIC, sim=True) as lab:
        idle = lab.host("h0").stats()
        lab.start_job(JobSpec("stream", ((0, 2),), size=1)).wait()
        busy = lab.host("h0").stats()
        for sample in recording.readings.all:
            load = Load(late, stalled_seconds=stalled) if sample.time > at else Load()
            stats = busy if sample.time > at else idle
            sample.hosts = {0: dataclasses.replace(stats, time=sample.time, load=load)}
    ends = recording.readings.all[0].hosts, recording.readings.all[-1].hosts
    recording.machine = assess(plan.scenarios[0].fabric, *ends)
    live = dataclasses.replace(plan, simulated=False, switch="embedded")
    result = summarise(live, [recording], datetime.now(), play)
    return result, [check.verdict for check in result.checks[1:]]


def test_a_stall_voids_the_checks_that_it_touches_and_no_others():
    result, verdicts = judge([GOODPUT | {"min": "90%"} | w for w in (EARLY, LATE)], stalled=2)
    assert (result.exit_status, verdicts) == (3, ["overloaded", "passed"])
    assert "the lab stood still for 2 s" in result.warnings[0]


def test_a_stall_elsewhere_excuses_no_miss():
    checks = [GOODPUT | {"min": "90%"} | window for window in (EARLY, LATE)]
    result, verdicts = judge(checks, stalled=2, loses_a_port=True)
    assert (result.exit_status, verdicts) == (1, ["overloaded", "failed"])
    assert result.headline == "1 of 3 checks failed, and the machine could not keep up for 2 more"


def test_a_miss_that_the_simulator_shows_too_is_a_failure():
    result, verdicts = judge([GOODPUT | {"min": "99.9%"}], stalled=2)
    assert (result.exit_status, verdicts) == (1, ["failed"])
    assert "the simulator misses too: 96." in result.checks[-1].remark


@pytest.mark.parametrize(
    ("least", "late", "at", "verdict"),
    [
        ("50%", 0.1, 5.5, "overloaded"),
        ("50%", 0.1, 1.5, "failed"),
        ("50%", 0.001, 5.5, "failed"),
        ("90%", 0.1, 5.5, "failed"),
        ("40%", 0.1, 5.5, "passed"),
    ],
)
def test_mild_lateness_excuses_only_a_miss_that_it_could_explain(least, late, at, verdict):
    result, verdicts = judge([GOODPUT | {"min": least} | LATE], late=late, at=at, loses_a_port=True)
    assert [result.verdict] == verdicts == [verdict]


def test_a_total_between_two_readings_has_their_difference_as_its_error():
    readings = Readings(tolerance=0)
    for time, spread, total in (
        (0, 0, 0),
        (0.9, 0.05, 90),
        (1.1, 0.05, 110),
        (1.5, 0.2, 150),
        (3, 0, 300),
    ):
        readings.all.append(Sample(time, spread, counts={"sent": total}))

    def growth(start, end):
        grown = readings.growth(lambda sample: sample.counts["sent"], start, end)
        return pytest.approx((grown, grown.error))

    assert growth(0, 3) == (300, 0)
    assert growth(1, 3) == (200, 10)
    assert growth(1, 1.4) == (40, 10 + 160)  # the reading at 1.5 may have been before or after


def test_a_quotient_has_the_error_of_its_worst_case():
    assert (Measured(90, 10) / Measured(50, 10)).error == pytest.approx(100 / 40 - 90 / 50)
    assert (Measured(90, 10) / 2).error == 5


def test_a_held_probe_counts_though_the_agent_stalled_for_longer_before():
    with Lab.start("tiny", sim=True) as lab:
        stats = lab.host("h0").stats()
    before = dataclasses.replace(stats, load=Load(stalled_seconds=5))
    after = dataclasses.replace(stats, load=Load(stalled_seconds=5, held_seconds=2))
    assert assess(lab.fabric, {0: before}, {0: after}).stalled == 2
