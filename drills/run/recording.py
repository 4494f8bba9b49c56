"""What was seen during one run. Times are seconds since its traffic started."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from mrclab.drills.result import CommandResult
from mrclab.drills.spec.plan import Scenario, Window
from mrclab.lab import Event, Finding, HostStats, JobStatus
from mrclab.lab.ledger import Balance
from mrclab.lab.overload import Strain
from mrclab.topo.fabric import Route
from mrclab.topo.names import Link, Node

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

    place: Node | Link
    kind: str
    start: float
    onset: float
    """How long a live lab took to inject it. Data sent meanwhile may or may not have met it."""
    sent_before: dict[Route, int]
    """Data packets on each route across it, once the fault was certainly in force."""
    end: float | None = None
    """For a switch that was off: when it had booted."""
    left_at: dict[Route, float] = field(default_factory=dict)
    """For each route across it that has carried data: when its sender left it, or the repair."""


@dataclass(frozen=True)
class Diagnosis:
    findings: list[Finding]
    faulty: list[str]
    """What really was."""


@dataclass
class Recording:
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
    balance: Balance | None = None
    strain: Strain | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def end(self) -> float:
        return self.samples[-1].time

    @property
    def phases(self) -> dict[str, Window]:
        return self.scenario.phases([(each.start, each.end) for each in self.outages], self.end)

    def growth(self, total: Callable[[Sample], float], window: Window) -> float:
        """How much a running total grew in a window."""
        times = [sample.time for sample in self.samples]
        first, last = (interpolate(times, lambda n: total(self.samples[n]), at) for at in window)
        return last - first

    def steps(self, job: str) -> list[Window]:
        status = self.jobs.get(job)
        marks = (
            [time - self.origin for time in (status.started, *status.step_ends)] if status else []
        )
        return list(pairwise(marks))

    def routes_across(self, place: Node | Link) -> list[Route]:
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
        if outage.left_at[route] <= outage.start + outage.onset:
            return outage.start
        return max(outage.start, max(idle, default=0.0) - outage.onset)

    def recovery(self, outage: Outage) -> float | None:
        """From a repair until each flow that once crossed the place does again, within a sample.

        None if some flow had not by the end of the run, or by the next fault there.
        """
        if outage.end is None:
            return None
        again = [
            o.start for o in self.outages if o.place == outage.place and o.start > outage.start
        ]
        later = [s for s in self.samples if outage.end <= s.time <= min(again, default=self.end)]
        if not later:
            return None
        routes = self.routes_across(outage.place)
        waiting = {route[:2] for route in routes if later[0].routes[route]}
        for sample in later[1:] if waiting else ():
            waiting -= {r[:2] for r in routes if sample.routes[r] > later[0].routes[r]}
            if not waiting:
                return sample.time - outage.end
        return None
