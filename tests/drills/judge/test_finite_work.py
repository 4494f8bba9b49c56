"""Finite work is timed from its start to its end, and what is left of it is always said."""

import csv

import pytest

from mrclab.drills import Result, load_drill
from mrclab.lab import BadInput, JobSpec, Lab
from support.drills import FABRIC, TRAINING, TRANSFER, simulate, small_drill

FRAME = 4096 + 142
FRAME_TIME = FRAME * 8 / 2.5e6


def transfer(size, hosts=("h0", "h2"), **keys):
    return {"name": hosts[0], "pattern": "pairs", "hosts": list(hosts), "size": size} | keys


@pytest.mark.parametrize("duration", ["8s", "60s", "6000s"])
@pytest.mark.parametrize("start", ["0s", "3s"])
def test_goodput_does_not_depend_on_time_that_the_work_does_not_use(duration, start):
    check = {"check": "goodput", "min": "90%", "of": "line-rate"}
    result = simulate(duration=duration, traffic=[transfer("2MiB", start=start)], checks=[check])
    (flow,) = result.runs[0].flows
    # Two planes take 256 frames each, and the last has three more links and an ACK to wait for.
    assert 259 * FRAME_TIME < flow.end - flow.start < 260 * FRAME_TIME
    assert result.checks[-1].absolute == pytest.approx(8 * 2**21 / (flow.end - flow.start))
    assert result.runs[0].seconds == flow.end


def test_fairness_sees_that_flows_of_one_size_took_different_times():
    traffic = [transfer("1MiB", ("h0", "h2", "h1", "h3"))]
    one_port_of_two = [{"do": "link-down", "target": "h1-p0l0"}]
    checks = [{"check": "fairness", "min": "90%"}]
    judged = simulate(traffic=traffic, timeline=one_port_of_two, checks=checks).checks[-1]
    assert judged.value == pytest.approx(0.5 / 0.75, abs=0.02)


def test_unfinished_work_is_verified_but_not_finished(tmp_path):
    traffic = [transfer("1GiB"), TRAINING | {"hosts": ["h1", "h3"], "steps": 1000}]
    result = simulate(tmp_path, traffic=traffic, checks=[{"check": "finished"}])
    verified, finished = result.checks
    assert (verified.passed, finished.passed) == (True, False)
    stream, training = (job.work for job in result.runs[0].jobs)
    assert 2**30 - stream.bytes_left == pytest.approx(2 * 446 * 4096, rel=0.01)
    assert training.steps - training.steps_left == len(result.runs[0].jobs[1].step_ends) > 5
    assert f"{training.steps_left} of 1,000 steps" in finished.measured
    assert result.headline.startswith("1 of 2 checks failed, with 99.4% of the work left undone (")
    assert result.undone in (tmp_path / "report.html").read_text()
    assert Result.read(tmp_path / "results.json") == result


def test_a_drill_that_passes_still_says_what_was_left():
    result = simulate(traffic=[transfer("1GiB")])
    assert result.passed
    assert "99.7% of the work left undone" in result.headline
    assert simulate(traffic=[transfer("1MiB")]).headline == "1 of 1 checks held"


def test_work_that_ends_only_after_the_duration_is_not_finished():
    result = simulate(duration="3 frames", traffic=[transfer(4096)], checks=[{"check": "finished"}])
    assert [check.passed for check in result.checks] == [True, False]
    assert result.runs[0].flows[0].end is None


def test_flows_csv_has_a_row_for_each_finite_flow(tmp_path):
    traffic = [
        transfer("40KiB", name="=small", start="1s"),
        transfer("1GiB", ("h1", "h3")),
        TRANSFER | {"hosts": ["h3", "h0"]},
    ]
    simulate(tmp_path, traffic=traffic)
    with (tmp_path / "flows.csv").open(newline="") as file:
        header, small, large = csv.reader(file)
    assert header == ["run", "job", "source", "destination", "bytes", "start", "end"]
    assert small[:6] == ["mrc", "'=small", "h0", "h2", "40960", "1.0"]
    assert 1 + 8 * FRAME_TIME < float(small[6]) < 1 + 16 * FRAME_TIME
    assert large == ["mrc", "h1", "h1", "h3", "1073741824", "0.0", ""]


@pytest.mark.parametrize(
    ("percentile", "rank"), [(1, 0), (25, 0), (25.1, 1), ("50%", 1), ("p75", 2), (76, None)]
)
def test_fct_takes_the_nearest_rank_and_an_unfinished_flow_is_the_slowest(percentile, rank):
    sizes = {"h0": "8KiB", "h1": "80KiB", "h2": "800KiB", "h3": "1GiB"}
    traffic = [transfer(size, (host, f"h{int(host[1]) ^ 1}")) for host, size in sizes.items()]
    check = {"check": "fct", "percentile": percentile, "max": "1h"}
    result = simulate(traffic=traffic, checks=[check])
    assert result.checks[-1].value == (None if rank is None else result.runs[0].flows[rank].end)


@pytest.mark.parametrize("percentile", [0, 101, -1, "nan", "most"])
def test_a_percentile_out_of_range_is_refused(percentile):
    checks = [{"check": "fct", "percentile": percentile, "max": "1s"}]
    with pytest.raises(BadInput, match=r"percentile: .* is not a percentile"):
        load_drill(small_drill(traffic=[transfer(1)], checks=checks), sim=True)


def test_the_drain_lasts_as_long_as_there_is_progress():
    fabric = FABRIC | {"planes": 1, "transport": {"qps": 128}}
    result = simulate(fabric=fabric, duration="100 frames", traffic=[{"pattern": "incast"}])
    assert result.passed
    assert result.runs[0].jobs[0].bytes > 100 * 8 * 4096  # more than 100 round trips carry


def test_the_drain_ends_when_nothing_gets_through():
    with Lab.start(FABRIC, sim=True) as lab:
        job = lab.start_job(JobSpec("stream", ((0, 2),)))
        lab.sleep("5 rtt")
        for plane in range(2):
            lab.switch(f"p{plane}l1").hang()
        assert job.stop().finished is None
        assert lab.now == pytest.approx(lab.seconds("106 rtt"), abs=lab.seconds("2 rtt"))


def test_a_run_with_more_events_than_the_ring_holds_loses_no_figure(monkeypatch):
    timeline = [{"do": "switch-reboot", "target": "p0s0", "at": "1s", "lasts": "1s", "repeat": 2}]
    checks = [{"check": "paths-retired", "min": 2}, {"check": "recovery", "max": "20 rtt"}]
    whole = simulate(timeline=timeline, checks=checks)
    monkeypatch.setattr("mrclab.common.events.MAX_EVENTS", 0)
    wrapped = simulate(timeline=timeline, checks=checks)
    assert whole.passed and not wrapped.runs[0].events
    assert (wrapped.checks, wrapped.runs[0].faults) == (whole.checks, whole.runs[0].faults)
    assert wrapped.runs[0].event_count == len(whole.runs[0].events)
