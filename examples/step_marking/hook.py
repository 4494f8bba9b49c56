"""Fills the table that mark.p4 adds. It is called each time a switch boots."""

from mrclab.lab import Boot, Entry
from mrclab.topo.sizing import Sizing


def entries(boot: Boot) -> list[Entry]:
    threshold = boot.time(2 * Sizing.of(boot.fabric).frame_time)
    ports = [boot.fabric.port(boot.switch, other) for other in boot.fabric.neighbours(boot.switch)]
    return [
        Entry("step_marking", {"port": port}, "mark_above", {"threshold": threshold})
        for port in ports
    ]
