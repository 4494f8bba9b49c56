"""Whether the machine kept up. If not, a live run measured the machine and not the network."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from mrclab.common.units import exact_rate, format_duration, format_share
from mrclab.host_agent.daemon.telemetry import HostStats
from mrclab.lab.observe.accounting import Balance
from mrclab.topo.fabric import Fabric

MAX_LATE = 0.2
"""The share of the time by which an agent may miss its deadlines."""
MAX_SLOW_PROBES = 0.3
MAX_LOST = 0.002
"""The share of frames that may vanish with no fault to explain it."""
_MIN_PROBES = 20
_MIN_LOST = 30
_MIN_SECONDS = 0.25
_MIN_RATE = 100e3


@dataclass(frozen=True)
class OverloadReport:
    """Whether the machine kept up, from `Lab.overload_report`."""

    late: float
    """The share of the time by which the worst agent missed its deadlines."""
    slow_probes: float
    """The share of probes that took longer than the base RTT."""
    lost_frames: int
    """Frames that vanished with no fault to explain it."""
    causes: tuple[str, ...]
    """The limits that were passed, in words."""
    rate_to_try: float
    """A link rate, in bits a second, that the machine may keep up with."""
    stalled: float = 0.0
    """The seconds for which some part of the lab did not run at all."""

    @property
    def overloaded(self) -> bool:
        """Whether any limit was passed."""
        return bool(self.causes)

    @property
    def warning(self) -> str:
        """The causes and what to try, or empty if the machine kept up."""
        cause = f"the machine could not keep up ({'; '.join(self.causes)})"
        remedy = f"try --set link_rate={exact_rate(self.rate_to_try)}"
        if self.stalled:
            remedy = f"run it again, and if that recurs, {remedy}"
        return f"{cause}; {remedy}" if self.causes else ""


def assess(
    fabric: Fabric,
    before: Mapping[int, HostStats],
    after: Mapping[int, HostStats],
    balance: Balance | None = None,
    *,
    links_delay: bool = False,
) -> OverloadReport:
    """Judge the time between two readings of the hosts, and its frame accounting if any.

    With `links_delay`, a fault held frames up, so late probes say nothing of the machine.
    """
    late = busiest = stalled = 0.0
    probes = slow = 0
    lost_frames, frame_hops = (balance.lost, balance.frame_hops) if balance else (0, 0)
    for host in before.keys() & after.keys():
        old, new = before[host], after[host]
        elapsed = max(new.time - old.time, _MIN_SECONDS)
        late = max(late, (new.load.late_seconds - old.load.late_seconds) / elapsed)
        stalled = max(
            stalled,
            new.load.stalled_seconds - old.load.stalled_seconds,
            0.0 if links_delay else new.load.held_seconds - old.load.held_seconds,
        )
        probes += new.load.probes - old.load.probes
        slow += new.load.slow_probes - old.load.slow_probes
        if not frame_hops:  # or frame accounting has counted these already
            lost_frames += new.load.send_failures - old.load.send_failures
        busiest = max(busiest, (_payload_moved(new) - _payload_moved(old)) * 8 / elapsed)

    causes = [f"the lab stood still for {format_duration(stalled)}"] if stalled else []
    slow_share = slow / probes if probes >= _MIN_PROBES and not links_delay else 0.0
    if busiest and late > MAX_LATE:
        causes.append(f"an agent ran late {format_share(min(late, 1))} of the time")
    if busiest and slow_share > MAX_SLOW_PROBES:
        causes.append(f"{format_share(slow_share)} of probes took longer than a round trip should")
    if lost_frames > max(_MIN_LOST, MAX_LOST * frame_hops):
        causes.append(f"{lost_frames} frames vanished with no fault to explain it")
    # Half of what a port carried, or of its rate if it was idle, to two digits.
    rate = min(fabric.tier_rate("host"), busiest / fabric.planes or math.inf) / 2
    rate_to_try = max(_MIN_RATE, float(f"{rate:.2g}"))
    return OverloadReport(late, slow_share, lost_frames, tuple(causes), rate_to_try, stalled)


def _payload_moved(stats: HostStats) -> int:
    sent = sum(port.payload_sent for port in stats.counters.ports.values())
    return max(sent, stats.counters.payload_received)
