"""A drill that is ready to run: every name resolved, every time in seconds, every draw made."""

from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from mrclab.common.errors import BadValue
from mrclab.drills.spec import timeline
from mrclab.drills.spec.format import Check, Drill
from mrclab.drills.spec.timeline import Action
from mrclab.drills.spec.traffic import Workload, plan_traffic
from mrclab.topo.fabric import Fabric
from mrclab.topo.sizing import Sizing

MAX_FRAME_TIMES = 10_000_000
MAX_FLOWS_IN_A_RUN = 65_536

Window = tuple[float, float]


@dataclass(frozen=True)
class Scenario:
    """One run of a drill."""

    name: str
    drill: Drill
    fabric: Fabric
    duration: float
    workloads: tuple[Workload, ...]
    actions: tuple[Action, ...]

    @classmethod
    def of(cls, name: str, drill: Drill, fabric: Fabric, seed: int) -> "Scenario":
        """Raises `BadValue` with a key of the drill."""
        sizing = Sizing.of(fabric)
        duration = sizing.seconds(drill.duration)
        if not sizing.frame_time <= duration <= MAX_FRAME_TIMES * sizing.frame_time:
            raise BadValue(
                ("duration",),
                f"is {duration / sizing.frame_time:,.0f} frames on this fabric",
                f"choose from 1 to {MAX_FRAME_TIMES:,} frames",
            )
        actions = timeline.expand(drill.timeline, fabric, duration, seed)
        workloads = _workloads(drill, fabric, duration, seed)
        return cls(name, drill, fabric, duration, workloads, tuple(actions))

    @property
    def sizing(self) -> Sizing:
        return Sizing.of(self.fabric)

    @property
    def hosts(self) -> list[int]:
        """Those that may carry its traffic. A command may talk to any."""
        if any(workload.command for workload in self.workloads):
            return list(range(self.fabric.host_count))
        return sorted({host for workload in self.workloads for host in workload.hosts})

    @property
    def leaves(self) -> list[str]:
        """Of those hosts. Their links carry all of the traffic."""
        planes = range(self.fabric.planes)
        leaves = {self.fabric.leaf_of(host, plane) for host in self.hosts for plane in planes}
        return list(map(str, sorted(leaves)))

    def phases(self, faults: list[tuple[float, float | None]], end: float) -> dict[str, Window]:
        """The phases that exist, given when each fault began and was repaired."""
        warm = self.sizing.seconds(self.drill.warm_up)
        windows = {"whole": (warm if warm < end else 0.0, end)}
        if faults:
            first = min(start for start, _ in faults)
            last = max(end if repaired is None else repaired for _, repaired in faults)
            windows["before"] = warm, first
            windows["during"] = first, last
            windows["after"] = last + self.sizing.seconds(self.drill.settle), end
        return {phase: window for phase, window in windows.items() if window[0] < window[1]}

    def health_moment(self, check: Check) -> float:
        if check.at is not None:
            return self.sizing.seconds(check.at)
        return next((a.at for a in self.actions if a.do in timeline.REPAIRS), self.duration)


@dataclass(frozen=True)
class Criterion:
    """A check on one run, with its limits in bits a second, seconds, counts or shares."""

    check: Check
    run: str
    reference: str | None
    """line-rate, before, or the name of a run."""
    least: float | None
    most: float | None


@dataclass(frozen=True)
class Plan:
    drill: Drill
    seed: int
    switch: str
    """bmv2, embedded or sim."""
    scenarios: tuple[Scenario, ...]
    criteria: tuple[Criterion, ...]
    folder: Path
    """Where its commands run."""
    settings: dict[str, Any]
    """Every key, as a drill file that would run it again."""

    def checks_on(self, scenario: Scenario, kind: str) -> list[Check]:
        return [c.check for c in self.criteria if (c.run, c.check.check) == (scenario.name, kind)]


def _workloads(drill: Drill, fabric: Fabric, duration: float, seed: int) -> tuple[Workload, ...]:
    if not drill.traffic:
        raise BadValue(("traffic",), "needs at least one item, like `- pattern: ring`")
    workloads: dict[str, Workload] = {}
    flows = 0
    for position, traffic in enumerate(drill.traffic):
        try:
            workload = plan_traffic(traffic, fabric, Random(f"{seed}/traffic/{position}"))
            flows += len(workload.job.flows) if workload.job else 0
            if flows > MAX_FLOWS_IN_A_RUN:
                limit = f"the limit of {MAX_FLOWS_IN_A_RUN:,} flows in a run"
                raise BadValue((), f"goes over {limit}", "use fewer jobs or hosts")
            if workload.start >= duration:
                raise BadValue(("start",), "is after the drill's end", "raise `duration`")
            if workloads.setdefault(workload.name.lower(), workload) is not workload:
                raise BadValue(
                    ("name",), f"{workload.name!r} is taken", "give this a name of its own"
                )
        except BadValue as error:
            raise BadValue(("traffic", position, *error.key), error.cause, error.remedy) from None
    return tuple(workloads.values())
