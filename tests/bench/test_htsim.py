"""The comparison with uet-htsim gives both simulators the same work on the same fabric."""

import re
from pathlib import Path

import pytest

from mrclab.topo.sizing import Sizing

needs_htsim = pytest.mark.needs("htsim_uec")


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    return __import__("bench.htsim").htsim


def test_it_says_so_when_htsim_is_not_on_path(bench, monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    bench.main([])
    assert re.fullmatch("Nothing was compared: htsim_uec.* not on PATH.\n", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("script", "words"),
    [("echo 'NACKs: 0'", "finished 0 of 1 flows"), ("echo broken; exit 3", "status 3: broken")],
)
def test_a_run_of_htsim_that_did_not_finish_gives_no_figure(
    bench, monkeypatch, tmp_path, script, words
):
    (tmp_path / "htsim_uec").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "htsim_uec").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SystemExit, match=words):
        bench.main(["one-flow"])


def test_a_permutation_has_each_host_send_and_receive_once(bench):
    case = bench.CASES["permutation-32"]
    flows = case.flows(seed=1)
    assert sorted(r for _, r in flows) == [s for s, _ in flows] == list(range(32))
    assert all(s != r for s, r in flows) and flows == case.flows(1) != case.flows(2)


def queues_in_packets(lab, switch):
    """Of each port, the slowest last: its data limit, and where its marking begins and is total."""
    entries = (counted.entry for counted in lab.switch(switch).tables().entries)
    ports = [entry.params for entry in entries if entry.table.endswith("port_queue")]
    frame = Sizing.of(lab.fabric).largest_frame
    return [
        pytest.approx(
            [
                time / port["byte_time"] / frame
                for time in (
                    port["data_limit"],
                    port["mark_from"],
                    port["mark_from"] + port["mark_span"],
                )
            ],
            rel=1e-3,
        )
        for port in sorted(ports, key=lambda port: port["byte_time"])
    ]


@needs_htsim
def test_our_switches_get_the_queues_and_the_round_trip_that_htsim_reports(bench):
    case = bench.Case(2, 2, 10_000, slow_spine=True)
    printed = bench.htsim_output(case, seed=1)

    def theirs(name):
        return float(re.search(rf"\b{name}[= ]([\d.]+)", printed)[1])

    usual = [theirs(name) / 4160 for name in ("queue_down", "ecn_low", "ecn_high")]
    slow = [packets * theirs("failed_link_ratio") for packets in usual]
    assert len(re.findall(r"US0.*linkspeed set to 25", printed)) == 4
    with bench.our_lab(case, seed=1, ecn_last_hop=True) as lab:
        assert queues_in_packets(lab, "p0l0") == [usual] * 3 + [slow]
        assert queues_in_packets(lab, "p0s0") == [slow] * 2
        rtt = Sizing.of(lab.fabric).base_rtt
    larger_headers = 4 * (142 - 64 + 154 - 64) * 8 / 100e9
    assert rtt == pytest.approx(theirs("network_max_unloaded_rtt") * 1e-6 + larger_headers)


@needs_htsim
@pytest.mark.parametrize("packets", [1, 20])
def test_a_lone_flow_takes_in_each_what_its_headers_predict(bench, packets):
    def predicted(data, reply):
        """Frames follow each other over four links, and the reply crosses them back."""
        return ((packets + 3) * data + 4 * reply) * 8 / 100e9 + 8e-6

    case = bench.Case(2, 2, packets * 4096, senders=1)
    assert bench.run_htsim(case, 1).last_end == pytest.approx(predicted(4160, 64), rel=0.002)
    assert bench.run_ours(case, 1, False).last_end == pytest.approx(predicted(4238, 154), rel=0.002)
