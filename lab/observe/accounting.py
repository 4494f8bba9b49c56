"""Accounts for every frame: received, dropped by a switch, swallowed by a fault, or lost."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from mrclab.common.rpc import Service
from mrclab.controller.entries import DROP_REASONS
from mrclab.host_agent.daemon.telemetry import HostStats
from mrclab.lab.fault_manager import FaultManager
from mrclab.lab.faults import Direction
from mrclab.topo import names
from mrclab.topo.fabric import Fabric
from mrclab.topo.names import Link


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
    least_missing: Counter[Link]
    most_missing: Counter[Link]
    """Frames move while counters are read, so what a link has lost is known only between bounds."""
    disturbances: dict[Link, int]

    def __sub__(self, earlier: "Reading") -> Balance:
        totals = self.totals - earlier.totals
        swallowed = lost = 0
        for link, frames in (self.least_missing - earlier.most_missing).items():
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
    operator: Service[FaultManager],
    host_stats: Callable[[], Mapping[int, HostStats]],
    settle: Callable[[], None],
) -> Reading:
    """Everything is read twice, so that a frame in flight never looks lost."""
    first = _Counts(fabric, operator, host_stats())
    settle()
    second = _Counts(fabric, operator, host_stats())
    least, most = _by_link(first.sent - second.received), _by_link(second.sent - first.received)
    return Reading(second.totals, least, most, operator.call(FaultManager.overview).disturbances)


class _Counts:
    def __init__(
        self, fabric: Fabric, operator: Service[FaultManager], hosts: Mapping[int, HostStats]
    ) -> None:
        self.sent: Counter[Direction] = Counter()
        self.received: Counter[Direction] = Counter()
        self.totals: Counter[str] = Counter()
        for number, stats in hosts.items():
            for plane, port in stats.counters.ports.items():
                host, leaf = names.host(number), fabric.leaf_of(number, plane)
                self.sent[host, leaf] = port.frames_sent
                self.received[leaf, host] = port.frames_received
                self.totals.update(host_sent=port.frames_sent, host_received=port.frames_received)
        for switch, counters in operator.call(FaultManager.counter_totals).items():
            self.totals.update({name: cells.total() for name, cells in counters.items()})
            for index, frames in counters.get("dropped", {}).items():
                self.totals[DROP_REASONS[min(index, len(DROP_REASONS) - 1)]] += frames
            for number, frames in counters.get("sent", {}).items():
                self.sent[switch, fabric.neighbour(switch, number)] = frames
            for number, frames in counters.get("received", {}).items():
                self.received[fabric.neighbour(switch, number), switch] = frames


def _by_link(counts: Counter[Direction]) -> Counter[Link]:
    summed: Counter[Link] = Counter()
    for direction, frames in counts.items():
        summed[names.link(*direction)] += frames
    return summed
