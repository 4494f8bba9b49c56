"""What was seen during one run. Times are seconds since its traffic started."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from mrclab.drills.result import CommandResult
from mrclab.drills.spec.scenario import Scenario, Window
from mrclab.drills.spec.timeline import Place
from mrclab.lab import Event, Finding, HostStats, JobStatus
from mrclab.lab.observe.accounting import Balance
from mrclab.lab.observe.overload import OverloadReport
from mrclab.topo.fabric import Route

FlowKey = tuple[str, int, int]
"""A job's name, a sender and a receiver."""


def interpolate(times: Sequence[float], value: Callable[[int], float], time: float) -> float:
    """What lies between the values at the two nearest times, which `value` gives by position."""
    later = bisect_left(times, time)
    if later in (0, len(times)):
        return value(max(0, later - 1))
    share = (time - times[later - 1]) / (times[later] - times[later - 1])
    return value(later - 1) + share * (value(later) - value(later - 1))


@dataclass
class Sample:
    """Running totals over the hosts that take part."""

    time: float
    flows: Counter[FlowKey] = field(default_factory=Counter)
    """Payload bytes placed in memory."""
    planes: Counter[int] = field(default_factory=Counter)
    """The same, by the plane on which they came."""
    routes: Counter[Route] = field(default_factory=Counter)
    """Data packets sent."""
    counts: Counter[str] = field(default_factory=Counter)
    """Packets trimmed (`trims`) and resent (`resends`), and paths `retired`."""

    @classmethod
    def of(cls, time: float, stats: Mapping[int, HostStats], jobs: Mapping[str, str]) -> "Sample":
        """`jobs` maps the lab's name for a job to the drill's."""
        sample = cls(time)
        for host, each in stats.items():
            for name in jobs.keys() & each.jobs.keys():
                for sender, placed in each.jobs[name].placed.items():
                    sample.flows[jobs[name], sender, host] = placed
            for plane, port in each.counters.ports.items():
                sample.planes[plane] += port.payload_received
            for (peer, plane, spine), (_, packets) in each.paths.items():
                if packets:
                    sample.routes[Route(host, peer, plane, spine)] = packets
            sample.counts.update(
                trims=each.counters.trimmed,
                resends=each.counters.retransmits,
                retired=each.counters.paths_retired,
            )
        return sample


@dataclass
class Outage:
    """One link or switch, from a fault to its repair."""

    place: Place
    kind: str
    start: float
    injection_time: float
    """How long a live lab took to inject it. Data sent meanwhile may or may not have met it."""
    sent_before: dict[Route, int]
    """Data packets on each route across it, once the fault was certainly in force."""
    end: float | None = None
    """For a switch that was off: when it had booted."""
    left_at: dict[Route, float] = field(default_factory=dict)
    """For each route across it that has carried data: when its sender left it, or the repair."""


@dataclass(frozen=True)
class Diagnosis:
    """What `health` found at one time."""

    findings: list[Finding]
    faulty: list[str]
    """The places that really had a fault."""


@dataclass
class Recording:
    """All that checks and the report know of one run."""

    scenario: Scenario
    origin: float = 0.0
    """The lab's clock when the traffic started."""
    samples: list[Sample] = field(default_factory=list)
    outages: list[Outage] = field(default_factory=list)
    jobs: dict[str, JobStatus] = field(default_factory=dict)
    job_errors: dict[str, str] = field(default_factory=dict)
    """Of the jobs that could not even report."""
    commands: list[CommandResult] = field(default_factory=list)
    diagnoses: dict[float, Diagnosis] = field(default_factory=dict)
    rewritten: list[str] = field(default_factory=list)
    """Switches whose tables were written to outside a boot."""
    events: list[Event] = field(default_factory=list)
    frames: Balance | None = None
    """What became of the frames that hosts sent."""
    machine: OverloadReport | None = None
    """Whether the machine kept up."""
    capture: str | None = None
    """The name of its pcapng."""
    notes: list[str] = field(default_factory=list)
    """They become the result's warnings."""

    @property
    def end(self) -> float:
        """When the last sample was taken."""
        return self.samples[-1].time

    @property
    def phases(self) -> dict[str, Window]:
        """By when the faults and repairs really happened."""
        return self.scenario.phases([(each.start, each.end) for each in self.outages], self.end)

    def growth(self, total: Callable[[Sample], float], window: Window) -> float:
        """How much a running total grew in a window."""
        times = [sample.time for sample in self.samples]
        first, last = (interpolate(times, lambda n: total(self.samples[n]), at) for at in window)
        return last - first

    def steps(self, job: str) -> list[Window]:
        """The start and end of each step that a job completed."""
        status = self.jobs[job]
        return list(pairwise(time - self.origin for time in (status.started, *status.step_ends)))

    def routes_across(self, place: Place) -> list[Route]:
        """Of the routes that have carried data."""
        fabric = self.scenario.fabric
        return [route for route in self.samples[-1].routes if fabric.crosses(route, place)]

    def failover(self, outage: Outage) -> float | None:
        """How long any sender went on sending into a fault; None if no data ever took that way."""
        times = (left - self._first_sent(outage, route) for route, left in outage.left_at.items())
        return max(0.0, *times) if outage.left_at else None

    def _first_sent(self, outage: Outage, route: Route) -> float:
        """No later than the first data sent into the fault: an idle sender is not slow to leave."""
        before = outage.sent_before.get(route, 0)
        idle = [sample.time for sample in self.samples if sample.routes[route] <= before]
        if outage.left_at[route] <= outage.start + outage.injection_time:
            return outage.start
        return max(outage.start, max(idle, default=0.0) - outage.injection_time)

    def recovery(self, outage: Outage) -> float | None:
        """From a repair until each flow that once crossed the place does again, within a sample.

        None if some flow had not by the end of the run, or by the next fault there.
        """
        if outage.end is None:
            return None
        starts = [other.start for other in self.outages if other.place == outage.place]
        until = min((start for start in starts if start > outage.start), default=self.end)
        later = [sample for sample in self.samples if outage.end <= sample.time <= until]
        if not later:
            return None
        routes = self.routes_across(outage.place)
        at_repair = later[0].routes
        waiting = {(route.source, route.destination) for route in routes if at_repair[route]}
        if not waiting:
            return None
        for sample in later[1:]:
            used = [route for route in routes if sample.routes[route] > at_repair[route]]
            waiting -= {(route.source, route.destination) for route in used}
            if not waiting:
                return sample.time - outage.end
        return None
