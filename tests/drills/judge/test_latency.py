"""The `latency` check and its built-in drill, held to arithmetic and to a capture."""

import math
from itertools import pairwise

import pytest
from scapy.utils import RawPcapNgReader

from mrclab.drills import load_drill, run_drill
from mrclab.host_agent.wire.codec import decode
from mrclab.host_agent.wire.packets import Write
from mrclab.lab import BadInput

WRITES = {"pattern": "pairs", "hosts": ["h0", "h1"], "message_size": 2, "in_flight": 1}
FABRIC = {"planes": 1, "leaves": 2, "spines": 2, "hosts_per_leaf": 1, "link_rate": "100Gbit"}


def drill(*checks, **keys):
    usual = {"fabric": FABRIC, "duration": "100 rtt", "traffic": [WRITES], "checks": list(checks)}
    return load_drill(usual | keys, sim=True)


def latency(percentile=100, **keys):
    return {"check": "latency", "percentile": percentile, "max": "1h", **keys}


def results(result):
    return [check for check in result.checks if check.check == "latency"]


@pytest.mark.parametrize("rate", [2.5e6, 100e9, 400e9])
def test_the_built_in_drill_measures_what_arithmetic_says(rate):
    def over(links):
        """A 150-byte write, then its 154-byte SACK with the 122-byte ACK close behind."""
        return (links * (150 + 154) + 122) * 8 / rate + 2 * links * 750e-9

    result = run_drill(load_drill("latency", {"link_rate": f"{rate / 1e6}Mbit"}, sim=True))
    assert result.passed
    measured = [check.absolute for check in results(result)]
    assert measured == pytest.approx([over(4), over(4), over(2)], abs=1e-12)


def test_its_percentiles_under_loss_are_those_of_a_capture(tmp_path):
    lossy = [{"do": "link-loss", "target": "p0l0-p0s*", "loss": "5%", "at": "0s"}]
    percentiles = 50, 90, 99, 100
    plan = drill(
        *map(latency, percentiles),
        traffic=[WRITES | {"size": 400}],
        timeline=lossy,
        duration="20000 rtt",
    )
    result = run_drill(plan, tmp_path / "out", capture=True)
    first_sent = {}
    for frame, seen in RawPcapNgReader(str(next(tmp_path.rglob("*.pcapng")))):
        packet = decode(frame).packet
        if isinstance(packet, Write):
            first_sent.setdefault(packet.msn, seen.tshigh << 32 | seen.tslow)
    # Each write is posted, and goes out, as the one before it completes. The last has no next.
    gaps = sorted((later - earlier) / 1e9 for earlier, later in pairwise(first_sent.values()))
    assert len(gaps) == 199 and gaps[-1] > 2 * gaps[0]
    for percentile, check in zip(percentiles, results(result), strict=True):
        rank = math.ceil(2 * percentile)
        assert gaps[rank - 2] - 2e-9 <= check.value <= gaps[min(rank - 1, 198)] + 2e-9


def test_a_write_that_never_completes_is_the_slowest():
    cut = [{"do": "switch-hang", "target": "p0l1", "at": "20 rtt"}]
    median, slowest = results(run_drill(drill(latency(50), latency(), timeline=cut)))
    assert median.passed and not slowest.passed
    assert slowest.measured == "1 of 25 writes never completed"


def test_it_judges_the_named_job_or_all_that_have_a_message_size():
    traffic = [
        WRITES | {"name": "small"},
        WRITES | {"name": "large", "message_size": 4096, "size": 4096, "start": "2.5 rtt"},
        {"pattern": "pairs", "hosts": ["h1", "h0"], "size": 1},
    ]
    checks = latency(50, job="small"), latency(50, job="large"), latency(50), latency()
    small, large, median, slowest = (
        check.value for check in results(run_drill(drill(*checks, traffic=traffic)))
    )
    assert small == median < large == slowest


@pytest.mark.parametrize(
    ("check", "traffic", "words"),
    [
        (latency(), {"pattern": "pairs"}, "give a stream a `message_size`"),
        (latency(0), WRITES, "percentile.*not a percentile"),
        (latency(), WRITES | {"message_size": 0}, "traffic.0.message_size.*from 1 byte"),
        (latency(), WRITES | {"in_flight": 0}, "traffic.0.in_flight"),
        (latency(), WRITES | {"in_flight": 33}, "traffic.0.in_flight.*transport.max_imm"),
        (latency(), {"pattern": "training", "message_size": 2}, "means nothing for training"),
    ],
)
def test_what_it_could_not_judge_is_refused_before_a_lab_starts(check, traffic, words):
    with pytest.raises(BadInput, match=words):
        drill(check, traffic=[traffic])
