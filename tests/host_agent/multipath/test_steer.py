"""The policy `steer`."""

from collections import Counter
from random import Random
from types import SimpleNamespace

from mrclab.host_agent.multipath.policy import Steer


class FakePath(SimpleNamespace):
    __hash__ = object.__hash__
    __eq__ = object.__eq__


def setting_out(count):
    return Steer(Random(0)), [FakePath(ev=ev, plane=0, usable=True) for ev in range(count)]


def use(policy, paths, packets=120):
    return Counter(policy.choose(0, paths).ev for _ in range(packets))


def test_it_leaves_a_congested_path_even_within_a_round_and_stays_off():
    policy, paths = setting_out(4)
    first = policy.choose(0, paths)
    congested = next(path for path in paths if path is not first)
    policy.on_feedback(congested, 0.0, congested=True)
    policy.on_feedback(congested, 0.0, congested=False)  # of a packet that was on its way
    used = use(policy, paths)
    assert used.keys() == {0, 1, 2, 3} - {congested.ev}


def test_further_congestion_brings_back_the_path_that_it_left_first():
    policy, paths = setting_out(4)
    for ev in 2, 0, 3:
        policy.on_feedback(paths[ev], 0.0, congested=True)
    assert use(policy, paths) == {1: 60, 2: 60}


def test_it_takes_a_congested_path_when_no_other_is_left():
    policy, paths = setting_out(2)
    policy.on_feedback(paths[0], 0.0, congested=True)
    assert use(policy, paths) == {1: 120}
    assert use(policy, paths[:1]) == {0: 120}
