"""The dissector and the profile follow a fabric's DSCPs, with nothing set by the user."""

import subprocess

import pytest
from scapy.utils import rdpcap, wrpcap

from mrclab.lab import JobSpec, Lab
from support.tshark import COMPLAINTS, fields

pytestmark = pytest.mark.needs("tshark")

FABRIC = {"planes": 1, "leaves": 2, "spines": 2, "hosts_per_leaf": 4, "mtu": 256}
# Whole writes get the numbers that mean a trim by default, and the other way round.
SWAPPED = {
    "trimmable": 11,
    "trimmable_retx": 21,
    "trimmed": 1,
    "trimmed_last_hop": 5,
    "control": 48,
}
TRIMMED = "mrc.trimmed == 1"


def incast(path, dscps):
    """Captures the receiver's link, and returns how many trimmed packets the receiver counted."""
    with Lab.start(FABRIC | {"dscp": dscps}, sim=True) as lab, lab.capture(path, "h0"):
        flows = tuple((sender, 0) for sender in range(1, 8))
        lab.start_job(JobSpec("stream", flows, size=5120)).wait()
        return lab.host("h0").stats().counters.trims_received


@pytest.fixture(scope="module")
def swapped(tmp_path_factory):
    path = tmp_path_factory.mktemp("dscps") / "swapped.pcapng"
    return path, incast(path, SWAPPED)


def test_a_labs_capture_reads_right_and_gets_its_colours(swapped):
    path, trims = swapped
    names = "mrc.dscp", "mrc.icrc.status", "frame.coloring_rule.name"
    rows = fields(path, *names, where="mrc.meth", options=["--color"])
    assert {tuple(row.values()) for row in rows if row[names[2]] != "ECN mark or its echo"} == {
        ("11", "1", "Write"),
        ("21", "1", "Resent"),
        ("1", "3", "Trimmed"),
        ("5", "3", "Trimmed"),
    }
    assert len(fields(path, "frame.number", where=TRIMMED)) == trims
    assert fields(path, "frame.number", where=COMPLAINTS) == []


@pytest.mark.needs("mergecap")
def test_captures_of_two_labs_read_right_in_one_file(swapped, tmp_path):
    usual, merged = tmp_path / "usual.pcapng", tmp_path / "merged.pcapng"
    trims = swapped[1] + incast(usual, {})
    subprocess.run(["mergecap", "-w", merged, swapped[0], usual], check=True)
    assert len(fields(merged, "frame.number", where=TRIMMED)) == trims


def test_a_capture_that_does_not_say_needs_the_preference(swapped, tmp_path):
    path, trims = swapped
    wrpcap(str(plain := tmp_path / "plain.pcap"), rdpcap(str(path)))
    assert len(fields(plain, "frame.number", where=TRIMMED)) > trims
    preference = ["-o", "mrc.trimmed_dscps:1,5"]
    assert len(fields(plain, "frame.number", where=TRIMMED, options=preference)) == trims
