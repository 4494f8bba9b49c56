"""A job records the end of every step, however many there are."""

import itertools

import pytest

from mrclab.drills import load_drill, run_drill
from mrclab.lab import JobSpec
from mrclab.workloads import WORKLOADS

STEPS = 100_003


class Mailbox(list):
    def chunk_size(self, total):
        return 4096

    stream = list.extend


def test_no_step_is_forgotten():
    spec = JobSpec("all-to-all", ((0, 1), (1, 0)), size=1, steps=STEPS)
    boxes, clock = (Mailbox(), Mailbox()), itertools.count().__next__
    hosts = [WORKLOADS[spec.program](spec, n, {1 - n: boxes[1 - n]}, clock) for n in (0, 1)]
    for host in hosts:
        host.start()
    while any(boxes):
        for number, box in enumerate(boxes):
            while box:
                hosts[number].receive(1 - number, box.pop(0))
    assert [(len(set(host.step_ends)), host.wrong) for host in hosts] == [(STEPS, 0)] * 2


@pytest.mark.slow
def test_checks_count_every_step_of_a_long_job():
    drill = {
        "fabric": {"planes": 1, "leaves": 1, "spines": 1, "link_rate": "100Gbit"},
        "duration": "1s",
        "traffic": [{"pattern": "all-to-all", "hosts": ["h0", "h1"], "size": 4, "steps": STEPS}],
        "checks": [{"check": "steps", "min": STEPS, "max": STEPS}, {"check": "finished"}],
    }
    result = run_drill(load_drill(drill, sim=True))
    assert result.passed, [check.measured for check in result.checks]
