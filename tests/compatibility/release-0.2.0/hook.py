"""A user's hook, which fills the table that the program beside it adds."""

from mrclab.lab import Boot, Entry
from mrclab.topo.sizing import Sizing


def entries(boot: Boot) -> list[Entry]:
    frames = 2 if boot.switch.kind == "leaf" else 4
    threshold = boot.time(frames * Sizing.of(boot.fabric).frame_time)
    ports = [boot.fabric.port(boot.switch, other) for other in boot.fabric.neighbours(boot.switch)]
    return [
        Entry("traffic_class", {"dscp": 46}, "high_priority"),
        *(
            Entry("step_marking", {"port": port}, "mark_above", {"threshold": threshold})
            for port in ports
        ),
    ]
