"""Whether the machine kept up. If not, a live run measured the machine and not the network."""

from collections.abc import Mapping
from dataclasses import dataclass

from mrclab.common.units import exact_rate, format_share
from mrclab.host_agent.daemon.telemetry import HostStats
from mrclab.topo.fabric import Fabric

MAX_LATE = 0.2
"""The share of the time by which an agent may miss its deadlines."""
MAX_SLOW_PROBES = 0.3
MAX_LOST = 0.002
"""The share of frames that may vanish with no fault to explain it."""
_FEWEST_PROBES = 20
_FEWEST_LOST = 30
_SHORTEST_RUN = 0.25


@dataclass(frozen=True)
class OverloadReport:
    late: float
    """The share of the time by which the worst agent missed its deadlines."""
    slow_probes: float
    """The share of probes that took longer than the base RTT."""
    lost_frames: int
    causes: tuple[str, ...]
    rate_to_try: float

    @property
    def overloaded(self) -> bool:
        return bool(self.causes)

    @property
    def warning(self) -> str:
        if not self.causes:
            return ""
        return (
            f"the machine could not keep up ({'; '.join(self.causes)}); "
            f"try --set link_rate={exact_rate(self.rate_to_try)}"
        )


def assess(
    fabric: Fabric,
    before: Mapping[int, HostStats],
    after: Mapping[int, HostStats],
    lost_frames: int = 0,
    frame_hops: int = 0,
) -> OverloadReport:
    """Judge the time between two readings of the hosts, and what a ledger says was lost in it."""
    late = busiest = 0.0
    probes = slow = 0
    for host in before.keys() & after.keys():
        old, new = before[host], after[host]
        elapsed = max(new.time - old.time, _SHORTEST_RUN)
        late = max(late, (new.load.late_seconds - old.load.late_seconds) / elapsed)
        probes += new.load.probes - old.load.probes
        slow += new.load.slow_probes - old.load.slow_probes
        lost_frames += new.load.send_failures - old.load.send_failures if not frame_hops else 0
        busiest = max(busiest, (_payload_moved(new) - _payload_moved(old)) * 8 / elapsed)

    causes = []
    slow_share = slow / probes if probes >= _FEWEST_PROBES else 0.0
    if busiest and late > MAX_LATE:
        causes.append(f"an agent ran late {format_share(min(late, 1))} of the time")
    if busiest and slow_share > MAX_SLOW_PROBES:
        causes.append(f"{format_share(slow_share)} of probes took longer than a round trip should")
    if lost_frames > max(_FEWEST_LOST, MAX_LOST * frame_hops):
        causes.append(f"{lost_frames} frames vanished with no fault to explain it")
    rate = fabric.tier_rate("host") / 2
    rate = min(rate, 0.5 * busiest / fabric.planes or rate)
    return OverloadReport(
        late, slow_share, lost_frames, tuple(causes), max(1e5, float(f"{rate:.2g}"))
    )


def _payload_moved(stats: HostStats) -> int:
    ports = stats.counters.ports.values()
    return max(sum(p.payload_sent for p in ports), sum(p.payload_received for p in ports))
