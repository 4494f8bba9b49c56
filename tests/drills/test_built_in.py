import runpy
from pathlib import Path

import pytest

from mrclab.drills import built_in_drills, load_drill, run_drill
from support import machine

DRILLS = built_in_drills()
LIVE = [name for name, drill in DRILLS.items() if not drill.simulated_only]
QUICK = ("link-flap", "spine-reboot", "port-failure", "lossy-path")
LONG = ("all-reduce-loss", "all-to-all-loss", "dcqcn-profiles", "victim", "why-mrc")
RIVAL_WINS = {("victim", 1), ("all-to-all", 2)}  # on these seeds, as the manual says
TEMPLATE = Path(__file__).parents[2] / "drills/templates/drill.yaml"


def in_round_trips(source, rate):
    """Every time and size of a drill, with a size as the time that one port takes to send it."""
    plan, figures = load_drill(source, {"link_rate": rate}, sim=True), []
    for run in plan.scenarios:
        fabric, sizing = run.fabric, run.sizing
        times = [run.duration, run.warm_up, run.settle, *(action.at for action in run.actions)]
        for job in run.jobs:
            times += job.spec.compute, (job.spec.size or 0) / fabric.mtu * sizing.frame_time
        if fabric.transport.kind == "roce":
            times.append(sizing.seconds(fabric.transport.convergence))
        if plan.checks_on(run, "health"):
            times.append(sizing.seconds(fabric.probing.interval))
        figures += [time / sizing.base_rtt for time in times]
    return figures


def failures(result):
    return [f"{each.name}: {each.measured}" for each in result.checks if not each.passed]


def test_none_is_missing_and_each_states_its_claim():
    assert len(LIVE) >= 12 and "failover-100g" in DRILLS.keys() - LIVE
    assert all(drill.summary and "section" in drill.claim for drill in DRILLS.values())


@pytest.mark.parametrize("name", LONG)
def test_a_long_one_loads_with_no_warning(name):
    assert not load_drill(name, sim=True).ignored


@pytest.mark.thorough
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.slow if name in LONG else ()) for name in DRILLS]
)
@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
def test_it_passes_simulated(name, seed):
    missed = failures(run_drill(load_drill(name, sim=True, seed=seed)))
    assert len(missed) == ((name, seed) in RIVAL_WINS), missed


@pytest.mark.thorough(sample=1)
@pytest.mark.parametrize(
    "name",
    [
        name if name in QUICK else pytest.param(name, marks=pytest.mark.slow)
        for name in LIVE
        if name != "all-reduce"
    ],
)
def test_it_passes_at_100_gbit(name):
    assert not failures(run_drill(load_drill(name, {"link_rate": "100Gbit"}, sim=True)))


@pytest.mark.slow
def test_the_all_reduce_misses_one_claim_at_100_gbit_as_the_manual_says():
    result = run_drill(load_drill("all-reduce", {"link_rate": "100Gbit"}, sim=True))
    (missed,) = (check for check in result.checks if not check.passed)
    assert (missed.run, missed.limit) == ("mrc", "at least 80% of line rate")
    assert 0.792 <= missed.value < 0.8  # the range that the manual gives


@pytest.mark.parametrize("source", [*LIVE, TEMPLATE], ids=[*LIVE, "template"])
def test_it_is_the_same_scenario_in_round_trips_at_any_rate(source):
    slow, fast = (in_round_trips(source, rate) for rate in ("2.5Mbit", "400Gbit"))
    assert fast == pytest.approx(slow, rel=0.01)  # a bdp is in whole frames


@pytest.mark.slow
@pytest.mark.live
@pytest.mark.timeout(1200)  # it may wait for the other worker's longest test
@pytest.mark.parametrize("name", LIVE)
@pytest.mark.parametrize(
    "switch", ["embedded", pytest.param("bmv2", marks=pytest.mark.needs("simple_switch_grpc"))]
)
def test_it_passes_live(name, switch):
    result = run_drill(load_drill(name, switch=switch))
    for _ in range(2):
        if result.verdict == "overloaded":  # that says nothing, and some drills need both cores
            with machine.alone():
                result = run_drill(load_drill(name, switch=switch))
    assert result.passed, (result.warnings, failures(result))


def test_health_does_not_forget_a_lossy_link_after_a_lucky_run_of_probes():
    checks = [{"check": "health", "at": f"{at} frames"} for at in range(600, 1201, 100)]
    assert not failures(run_drill(load_drill("lossy-path", {"checks": checks}, sim=True, seed=11)))


def test_a_window_that_a_cut_has_shrunk_does_not_stop_and_wait():
    """On this seed, most of the window goes down the last path to die."""
    fast = {"runs": [{"name": "fast uplinks"}]}
    assert not failures(run_drill(load_drill("shrinking-fabric", fast, sim=True, seed=6)))


def test_the_example_in_python(capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["python_drill.py"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples/python_drill.py"), run_name="__main__")
    verdicts = [line.split(": ")[1].split(",")[0] for line in capsys.readouterr().out.splitlines()]
    assert verdicts == ["passed", "passed", "passed", "failed"]
