"""What the transport promises, measured in virtual time."""

import io
import os
import statistics
import subprocess
import sys

import pytest

from mrclab.lab import Failed, JobSpec, Lab

FAST = {"link_rate": "100Gbit"}
INCAST = JobSpec("stream", tuple((sender, 0) for sender in range(1, 8)))


def goodput(lab, job, time):
    before, start = job.status().placed, lab.now
    lab.sleep(time)
    return (job.status().placed - before) * 8 / (lab.now - start)


def steady_pair(lab, peer=2):
    job = lab.start_job(JobSpec("stream", ((0, peer),)))
    lab.sleep("3 rtt")
    return job


def test_one_pair_fills_eight_planes_of_100g_and_seven_of_them_when_a_port_fails():
    lab = Lab.start("wide", FAST, sim=True)
    job = steady_pair(lab)
    whole = goodput(lab, job, "100us")
    assert whole >= 0.95 * 800e9
    assert all(path.packets for path in lab.host("h0").paths("h2"))
    lab.link("h2", "p3l1").down()
    lab.sleep("5 rtt")
    assert goodput(lab, job, "100us") >= 0.85 * whole
    assert job.stop().verified


def test_a_cut_link_stops_getting_data_within_50_microseconds():
    lab = Lab.start("wide", FAST, sim=True)
    steady_pair(lab)
    delays = []
    for spine in range(5):
        cut_at = lab.now
        lab.link("p0l0", f"p0s{spine}").down()
        lab.sleep("80us")
        path = lab.host("h0").paths("h2")[spine]
        assert path.state == "assumed_bad"
        delays.append(path.last_data_at - cut_at)
    assert statistics.median(delays) < 50e-6


@pytest.mark.parametrize(("loss", "kept"), [(0.001, 0.95), (0.01, 0.70)])
@pytest.mark.parametrize("spines", [2, 32])
def test_goodput_holds_when_every_path_loses_packets(loss, kept, spines):
    lab = Lab.start("wide", FAST | {"spines": spines}, sim=True)
    for link in lab.fabric.links():
        if link.lower.kind == "leaf" and link.lower.number == 0:
            lab.link(str(link)).loss(loss)
    job = steady_pair(lab)
    assert goodput(lab, job, "300us") >= kept * 800e9 * 4096 / 4238
    assert job.stop().retransmits > 0


@pytest.mark.parametrize("rate", ["10Mbit", "100Gbit"])
def test_an_incast_is_trimmed_and_every_trim_is_nacked_and_no_path_is_retired(rate):
    lab = Lab.start("small", {"link_rate": rate}, sim=True)
    before = lab.count_frames()
    job = lab.start_job(INCAST)
    lab.sleep("10 rtt")
    assert goodput(lab, job, "30 rtt") > 0.9 * 4 * lab.fabric.link_rate
    status = job.stop()
    balance = lab.count_frames() - before
    assert status.verified and status.paths_retired == 0
    assert status.trimmed == status.retransmits == balance.trimmed > 0
    assert balance.sent == balance.received
    assert min(status.flows.values()) > 0.25 * status.placed / 7, "a sender was starved"


def test_an_oversubscribed_tier_marks_and_an_idle_one_does_not():
    marks = []
    for spine_rate in "10Mbit", "2Mbit":
        lab = Lab.start("small", {"spine_rate": spine_rate, "planes": 1}, sim=True)
        with lab.start_job(JobSpec("stream", ((0, 2), (1, 4)), size=1 << 20)) as job:
            assert job.wait().paths_retired == 0
        marks.append(lab.stats()[0].counters.marked)
    assert marks[0] == 0 < marks[1]


@pytest.mark.parametrize("rate", ["10Mbit", "100Gbit"])
def test_a_transfer_outlives_20_seconds_with_no_path(rate):
    lab = Lab.start("tiny", {"link_rate": rate}, sim=True)
    job = lab.start_job(JobSpec("stream", ((0, 1),), size=1 << 20))
    lab.sleep("1 rtt")
    for name in "p0l1", "p1l1":
        lab.switch(name).hang()
    lab.sleep("20s")
    assert job.status().finished is None
    lab.repair()
    repaired = lab.now
    assert job.wait().verified
    assert lab.now - repaired < 1.5


@pytest.mark.parametrize("dead", [("p0l1", "p1l1"), ("p0l0", "p1l0")], ids=["far", "own"])
def test_with_no_path_for_good_it_fails_by_30_seconds_and_writes_nothing(tmp_path, dead):
    lab = Lab.start("tiny", sim=True)
    (tmp_path / "in").write_bytes(bytes(100_000))
    for name in dead:
        lab.switch(name).stop()
    with pytest.raises(Failed, match="nothing got through to h1 for 25 s"):
        lab.write("h0", "h1", file=tmp_path / "in", to=tmp_path / "out")
    assert lab.now < 30
    assert os.listdir(tmp_path) == ["in"]


def test_the_largest_fabric_builds_only_what_traffic_touches():
    lab = Lab.start("131k", sim=True)
    lab.switch("p0s0").stop()
    assert lab.write("h0", "h131071", size="256KiB").verified
    network = lab._backend.network
    assert len(network.hosts) == 2 and len(network._switches) <= 16 + 64


def replay(seed):
    capture = io.BytesIO()
    lab = Lab.start("small", sim=True, seed=seed)
    lab.link("p0l0", "p0s1").loss("30%")
    with lab.capture(capture), lab.start_job(INCAST):
        lab.sleep("5 rtt")
    return capture.getvalue()


def test_a_seed_replays_exactly_in_another_process():
    program = (
        f"import runpy, sys; sys.stdout.buffer.write(runpy.run_path({__file__!r})['replay'](7))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "4242"}
    elsewhere = subprocess.check_output([sys.executable, "-c", program], env=environment, cwd="/")
    assert replay(7) == elsewhere != replay(8)


def test_a_slow_link_is_not_taken_for_a_dead_one_and_does_not_hold_the_rest_back():
    lab = Lab.start("small", {"link_rates": {"p0l0-p0s0": "1Mbit"}}, sim=True)
    job = steady_pair(lab, peer=5)
    assert goodput(lab, job, "40 rtt") > 0.9 * 40e6
    status = job.stop()
    assert (status.retransmits, status.paths_retired) == (0, 0)


def test_probes_do_not_starve_the_data_of_a_large_incast_of_small_packets():
    lab = Lab.start({"mtu": 256, "planes": 2, "hosts_per_leaf": 4}, sim=True)
    job = lab.start_job(JobSpec("stream", tuple((sender, 0) for sender in range(1, 16))))
    lab.sleep("40 rtt")
    assert goodput(lab, job, "40 rtt") > 0.8 * 20e6 * 256 / 398
