"""Samples of `python -m bench.incast`, and the queue of a fabric that does not trim."""

import sys
from pathlib import Path
from unittest.mock import patch

import pytest

from mrclab.controller.entries import Boot, port_entries
from mrclab.lab import JobSpec, Lab
from mrclab.topo import names
from mrclab.topo.load import load_fabric
from mrclab.topo.sizing import Sizing

with patch.object(sys, "path", [str(Path(__file__).parents[2]), *sys.path]):
    from bench import htsim
    from bench.incast import Cell, run_cell, slowest_share

QUICK = [
    Cell(2, "400Gbit", 1, 4096),
    Cell(47, "2.5Mbit", 1, 4096),
    Cell(63, "2.5Mbit", 4, 256),
    Cell(127, "2.5Mbit", 1, 256),
    Cell(63, "100Gbit", 1, 4096),
]
SLOW = [Cell(1023, "2.5Mbit", 1, 4096), Cell(255, "400Gbit", 1, 4096), Cell(63, "100Gbit", 1, 256)]


@pytest.mark.thorough(sample=2)
@pytest.mark.parametrize(
    "cell", [*QUICK, *(pytest.param(cell, marks=pytest.mark.slow) for cell in SLOW)], ids=str
)
def test_an_incast_fills_the_link_and_nothing_is_taken_for_a_failure(cell):
    outcome = run_cell(cell, seed=0)
    assert (outcome.paths_retired, outcome.error) == (0, "")
    assert 0.85 <= outcome.goodput <= 1.01


def test_without_the_rules_for_a_crowd_trimmed_headers_take_the_link():
    outcome = run_cell(Cell(63, "2.5Mbit", 1, 4096), seed=0, keys={"nscc.crowd_control": False})
    assert outcome.trimmed_headers > 0.25 and outcome.goodput < 0.75


def test_a_queue_that_is_always_full_sets_off_no_ev_probes():
    lab = Lab.start(Cell(32, "100Gbit", 1, 4096).fabric, sim=True)
    job = lab.start_job(JobSpec("stream", tuple((n, 0) for n in range(1, 33)), size=400_000))
    assert job.wait().trimmed > 500
    frames = [lab.host(f"h{n}").stats().counters for n in range(1, 33)]
    probes = sum(each.ports[0].frames_sent - each.data_packets for each in frames)
    assert probes < 0.05 * 32 * 98


@pytest.mark.parametrize("name", ["incast-127", pytest.param("incast-255", marks=pytest.mark.slow)])
def test_no_sender_is_left_waiting_when_a_short_incast_ends(name):
    case = htsim.CASES[name]
    assert htsim.run_ours(case, seed=2, ecn_last_hop=True).last_end < 1.2 * case.floor


@pytest.mark.thorough(sample=1)
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3, 4, 10))]
)
@pytest.mark.parametrize(("marking", "least"), [(False, 0.70), (True, 0.85)])
def test_the_slowest_of_seven_senders_gets_its_share(marking, least, seed):
    assert slowest_share({"planes": 1, "link_rate": "2.5Mbit"}, seed, marking) >= least


@pytest.mark.thorough(sample=1)
@pytest.mark.parametrize(("planes", "senders"), [(1, 10), (1, 14), (2, 20)])
def test_senders_that_keep_a_gap_are_not_locked_out_by_the_others(planes, senders):
    """With so many, some have a window and some a gap. Locked out, one gets under a fifth."""
    fabric = {"planes": planes, "link_rate": "2.5Mbit", "lengths_only": True}
    assert slowest_share(fabric, seed=0, marking=False, senders=senders) >= 0.5


def test_without_trimming_a_queue_holds_five_round_trips_and_marks_within_the_first():
    def port(**keys):
        fabric = load_fabric("tiny", {"link_rate": "100Gbit", **keys})
        entry = port_entries(Boot(fabric, names.leaf(0, 0), 1e-9), names.spine(0, 0), 1)[-1]
        return Sizing.of(fabric).queue_frames, entry.params["mark_from"], entry.params["mark_span"]

    frames, *marks = port()
    assert port(**{"queue.trimming": False}) == (5 * frames, *marks)
    assert port(**{"queue.trimming": False, "queue.frames": 30})[0] == 30
