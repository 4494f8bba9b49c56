"""Accounts for every frame: received, dropped by a switch, swallowed by a fault, or lost."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from mrclab.controller.entries import DROP_REASONS
from mrclab.host_agent.control import HostStats
from mrclab.lab.operator import Operator
from mrclab.topo import names
from mrclab.topo.fabric import Fabric
from mrclab.topo.names import Link, Node


@dataclass(frozen=True)
class Balance:
    """Frames between two readings. sent = received + dropped + swallowed + lost + in_transit."""

    sent: int
    """By hosts."""
    received: int
    """By hosts."""
    dropped: dict[str, int]
    """By switches, for each reason."""
    swallowed: int
    """Missing from a link that had a fault."""
    lost: int
    """Missing from a link that had none: the machine lost them."""
    in_transit: int
    """The remainder: frames, such as probes, that moved while the counters were being read."""
    frame_hops: int
    marked: int
    trimmed: int


@dataclass(frozen=True)
class Reading:
    """Totals since the lab started. `later - earlier` is a `Balance`."""

    totals: Counter[str]
    missing: Counter[Link]
    disturbances: dict[Link, int]

    def __sub__(self, earlier: "Reading") -> Balance:
        totals = self.totals - earlier.totals
        swallowed = lost = 0
        for link, frames in (self.missing - earlier.missing).items():
            changes = self.disturbances.get(link, 0)
            if changes % 2 or changes != earlier.disturbances.get(link, 0):
                swallowed += frames
            else:
                lost += frames
        dropped = {reason: totals[reason] for reason in DROP_REASONS}
        sent, received = totals["host_sent"], totals["host_received"]
        remainder = sent - received - sum(dropped.values()) - swallowed - lost
        return Balance(
            sent, received, dropped, swallowed, lost, remainder,
            totals["received"], totals["marked"], totals["trimmed"],
        )  # fmt: skip


def read(
    fabric: Fabric,
    operator: Operator,
    host_stats: Callable[[], Mapping[int, HostStats]],
    settle: Callable[[], None],
) -> Reading:
    """Senders are read first and receivers afterwards, so a frame in flight never looks lost."""
    missing: Counter[tuple[Node, Node]] = Counter()
    totals: Counter[str] = Counter()
    for side, sign in ("sent", 1), ("received", -1):
        counts: dict[tuple[Node, Node], int] = {}
        totals.clear()
        for host, stats in host_stats().items():
            for plane, port in stats.counters.ports.items():
                totals.update(host_sent=port.frames_sent, host_received=port.frames_received)
                frames = port.frames_sent if side == "sent" else port.frames_received
                counts[names.host(host), fabric.leaf_of(host, plane)] = frames
        for switch, counters in operator.counter_totals().items():
            for name, cells in counters.items():
                totals[name] += cells.total()
            for index, frames in counters.get("dropped", {}).items():
                totals[DROP_REASONS[min(index, len(DROP_REASONS) - 1)]] += frames
            for port_number, frames in counters.get(side, {}).items():
                counts[switch, fabric.neighbour(switch, port_number)] = frames
        for ends, frames in counts.items():
            missing[ends if side == "sent" else (ends[1], ends[0])] += sign * frames
        if side == "sent":
            settle()
    by_link: Counter[Link] = Counter()
    for ends, frames in (+missing).items():
        by_link[names.link(*ends)] += frames
    return Reading(totals, by_link, operator.overview().disturbances)
