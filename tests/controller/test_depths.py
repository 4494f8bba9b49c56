"""The scale of the histogram of queue depths, on the program itself."""

import pytest

from mrclab.controller import depths
from mrclab.controller.entries import MICROSECOND, Boot, switch_entries
from mrclab.host_agent.wire.packets import Ack
from mrclab.lab import programs
from mrclab.softswitch import Pipeline
from mrclab.topo import names
from mrclab.topo.frames import Dscp
from mrclab.topo.load import load_fabric
from mrclab.topo.sizing import Sizing
from support.samples import template


@pytest.mark.parametrize(
    "queue", [{}, {"frames": 94, "control": "40KiB"}, {"frames": 500, "control": "3MiB"}]
)
def test_each_depth_up_to_a_full_port_is_counted_in_the_row_that_spans_it(queue):
    fabric = load_fabric({"planes": 1, "mtu": 256, "queue": queue})
    scale, sizing = depths.DepthScale.of(fabric), Sizing.of(fabric)
    switch = Pipeline(programs.translate(fabric))
    entries = switch_entries(Boot(fabric, names.leaf(0, 0), MICROSECOND))
    programs.insert(switch, entries + scale.entries(entries))
    frame = template(fabric, 0, 1, 0, None).frame(Ack(1, 2, 3, 4), Dscp.CONTROL).ljust(397)

    held = []
    while switch.process(frame, 1, now=0):
        held.append(len(frame) * (len(held) + 1))
    assert held[-1] > sizing.queue_bytes + sizing.control_bytes - len(frame)

    cells = {at: packets for at, (packets, _) in switch.counter(depths.COUNTER).items()}
    ((port, counts),) = depths.read_histograms(
        [1, 2, 3], lambda wanted: {at: cells[at] for at in wanted if at in cells}
    ).items()
    in_runs = depths.read_rows(3, lambda *run: switch.counter_packets(depths.COUNTER, *run))
    assert in_runs[port] == counts[: len(in_runs[port])] and sum(in_runs[port]) == len(held)
    rows = [row for row, frames in enumerate(counts) for _ in range(frames)]
    for row, size in zip(rows, held, strict=True):
        assert abs(scale.depth(row) - size) <= scale.width(row) / 2
