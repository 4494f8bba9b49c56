"""A simulated switch's queue drains at its link's rate, however fast that is."""

from random import Random

import pytest

from mrclab.controller.clock import ticks_per_second
from mrclab.controller.entries import Boot, switch_entries
from mrclab.lab import Lab, programs
from mrclab.softswitch import Pipeline
from mrclab.topo import names
from mrclab.topo.load import load_fabric
from support.frames import captured

LEAF = names.leaf(0, 0)


def worst_error(fabric):
    boot = Boot(fabric, LEAF, 1 / ticks_per_second(fabric))
    errors = []
    for entry in switch_entries(boot):
        if entry.table == "port_queue":
            assert entry.params["control_limit"] <= 2**62
            rate = fabric.rate(LEAF, fabric.neighbour(LEAF, entry.match["port"]))
            errors.append(abs(entry.params["byte_time"] / 65536 * boot.tick * rate / 8 - 1))
    return max(errors)


def test_every_rate_is_held_to_a_millionth():
    rng = Random(0)
    for rate in [10**5, 10**13, *(round(10 ** rng.uniform(5, 13)) for _ in range(200))]:
        slower = max(10**5, round(rate / 10 ** rng.uniform(0, 5)))
        keys = {"link_rate": f"{rate}bit", "link_rates": {"p0l0-p0s0": f"{slower}bit"}}
        assert worst_error(load_fabric("tiny", keys)) <= 1e-6, keys


def test_a_queue_that_takes_hours_to_drain_still_fits_the_clock():
    keys = {"link_rate": "9.9Tbit", "link_rates": {"p0l0-p0s0": "100kbit"}}
    assert worst_error(load_fabric("tiny", keys)) < 1e-3
    assert worst_error(load_fabric("tiny", keys | {"queue.control": "256MiB"})) < 1e-2


def test_a_slow_fabric_counts_nanoseconds():
    assert ticks_per_second(load_fabric("small")) == 10**9


def test_a_simulated_switch_has_the_exact_byte_time():
    lab = Lab.start("tiny", {"link_rate": "10Tbit"}, sim=True)
    entries = [counted.entry for counted in lab.switch("p0l0").tables().entries]
    queues = [entry for entry in entries if entry.table == "port_queue"]
    tick = 1 / ticks_per_second(lab.fabric)
    assert queues[0].params["byte_time"] / 65536 * tick == pytest.approx(8e-13, rel=1e-6, abs=0)


@pytest.mark.parametrize("start", [0, 2**48 - 100_000], ids=["at boot", "across the wrap"])
def test_a_port_takes_exactly_its_rate(start):
    """Offered twice its rate, it forwards its queue's worth and then every other frame."""
    keys = {"link_rate": "8.7Tbit", "queue": {"frames": 4, "trimming": False}, "mtu": 1024}
    lab = Lab.start("tiny", keys, sim=True)
    with captured(lab, "h0-p0l0") as frames:
        lab.write("h0", "h1", size=8192)
    frame = max((frame for _, _, frame in frames), key=len)
    ticks = ticks_per_second(lab.fabric)
    switch = Pipeline(programs.translate(lab.fabric))
    programs.insert(switch, switch_entries(Boot(lab.fabric, LEAF, 1 / ticks)))
    frame_time, offered = len(frame) * 8 / 8.7e12, 4000
    arrivals = (start + round(number * frame_time / 2 * ticks) for number in range(offered))
    assert sum(len(switch.process(frame, 1, now)) for now in arrivals) == 4 + (offered - 1) // 2
