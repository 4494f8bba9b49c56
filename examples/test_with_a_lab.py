"""A pytest fixture for your own tests: one lab for all of them, repaired after each.

pytest examples/test_with_a_lab.py
"""

import os
from collections.abc import Iterator

import pytest

from mrclab.lab import Lab


@pytest.fixture(scope="session")
def running_lab() -> Iterator[Lab]:
    # With sim=True it needs no namespaces and runs in virtual time, but cannot run programs.
    with Lab.start("tiny", name=f"pytest-{os.getpid()}") as lab:
        yield lab


@pytest.fixture
def lab(running_lab: Lab) -> Iterator[Lab]:
    yield running_lab
    running_lab.repair()


def test_a_write_goes_round_a_dead_link(lab: Lab) -> None:
    lab.link("p0l0", "p0s0").down()
    assert lab.write("h0", "h1", size="256KiB").verified


def test_a_program_reaches_its_peer_over_a_lossy_link(lab: Lab) -> None:
    lab.link("h0", "p0l0").loss("30%")
    assert lab.host("h0").run(["ping", "-c", "1", "h1"]).returncode == 0
