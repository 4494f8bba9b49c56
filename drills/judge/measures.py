"""The figures that a check can put a limit on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import fmean, median

from mrclab.drills.run.recording import FlowKey, Recording, Sample
from mrclab.drills.spec.plan import Window
from mrclab.drills.spec.traffic import line_rate


class Unmeasurable(Exception):
    """The run gave nothing to measure, so the check fails. The message says why."""


@dataclass(frozen=True)
class Scope:
    """The part of a run that a check looks at."""

    recording: Recording
    job: str | None
    window: Window | None
    """None for all of the run, warm-up included."""

    @property
    def span(self) -> Window:
        return self.window or self.recording.phases["whole"]

    @property
    def jobs(self) -> list[str]:
        return [name for name in self.recording.jobs if self.job in (None, name)]

    @property
    def flows(self) -> list[FlowKey]:
        return [
            (workload.name, *flow)
            for workload in self.recording.scenario.workloads
            if workload.job and self.job in (None, workload.name)
            for flow in workload.job.flows
        ]

    def rate(self, payload: Callable[[Sample], float]) -> float:
        start, end = self.span
        if not start < end:
            raise Unmeasurable("the run ended before that time")
        return 8 * self.recording.growth(payload, self.span) / (end - start)

    def count(self, total: Callable[[Sample], float]) -> float:
        return round(self.recording.growth(total, self.window or (0.0, self.recording.end)))


@dataclass(frozen=True)
class Measure:
    title: str
    unit: str
    """rate, time, count or share."""
    take: Callable[[Scope], float]
    has_phases: bool = True
    by_job: bool = True
    needs_job: bool = False
    needs_fault: bool = False


def _payload(flows: list[FlowKey], sample: Sample) -> float:
    return sum(sample.flows[flow] for flow in flows) if flows else sample.planes.total()


def goodput(scope: Scope) -> float:
    """With nothing but commands for traffic, all that their hosts' peers received."""
    return scope.rate(partial(_payload, scope.flows))


def ceiling(scope: Scope) -> float:
    flows = tuple((sender, receiver) for _, sender, receiver in scope.flows)
    return line_rate(flows, scope.recording.scenario.fabric)


def _fairness(scope: Scope) -> float:
    rates = [scope.rate(partial(_payload, [flow])) for flow in scope.flows]
    if not any(rates):
        raise Unmeasurable("no data arrived")
    return min(rates) / fmean(rates)


def _stall(scope: Scope) -> float:
    if not scope.jobs:
        raise Unmeasurable("no job reported")
    return max(scope.recording.jobs[name].longest_stall for name in scope.jobs)


def _failover(scope: Scope) -> float:
    times = map(scope.recording.failover, scope.recording.outages)
    if measured := [time for time in times if time is not None]:
        return max(measured)
    raise Unmeasurable("no traffic crossed a fault")


def _recovery(scope: Scope) -> float:
    recording, times = scope.recording, []
    last_outages = {outage.place: outage for outage in recording.outages}
    for outage in recording.outages:
        if (time := recording.recovery(outage)) is not None:
            times.append(time)
        elif outage is last_outages[outage.place] and outage.end and outage.left_at:
            raise Unmeasurable(f"traffic had not come back to {outage.place} by the end")
    if not times:
        raise Unmeasurable("no fault that traffic crossed was repaired")
    return max(times)


def _steps(scope: Scope) -> list[Window]:
    return [step for name in scope.jobs for step in scope.recording.steps(name)]


def _step_times(scope: Scope) -> list[float]:
    """A step belongs to the window in which it ends, so that no fault touches those before it."""
    start, end = scope.span
    if times := [last - first for first, last in _steps(scope) if start < last <= end]:
        return times
    raise Unmeasurable("no step was completed")


def _slowest_step(scope: Scope) -> float:
    """Of all that touch the window, and of those that never ended, as far as they got."""
    (start, end), steps = scope.span, _steps(scope)
    for name in scope.jobs:
        if done := scope.recording.steps(name):
            stopped = scope.recording.jobs[name].finished
            last = scope.recording.end if stopped is None else stopped - scope.recording.origin
            steps.append((done[-1][1], last))
    touching = [last - first for first, last in steps if first < end and last > start]
    if not touching:
        raise Unmeasurable("no step was completed")
    return max(touching)


def _steps_done(scope: Scope) -> float:
    start, end = scope.window or (0.0, float("inf"))
    return sum(start < last <= end for _, last in _steps(scope))


def _faulty_path_use(scope: Scope) -> float:
    recording = scope.recording
    places = {outage.place for outage in recording.outages}
    routes = {route for place in places for route in recording.routes_across(place)}
    sent = scope.count(lambda sample: sample.routes.total())
    if not sent:
        raise Unmeasurable("no data was sent")
    return scope.count(lambda sample: sum(sample.routes[route] for route in routes)) / sent


def _counter(title: str, name: str) -> Measure:
    return Measure(
        title, "count", lambda scope: scope.count(lambda s: s.counts[name]), by_job=False
    )


_of_faults = partial(Measure, by_job=False, needs_fault=True)

MEASURES = {
    "goodput": Measure("goodput", "rate", goodput),
    "fairness": Measure("slowest flow against the mean", "share", _fairness, needs_job=True),
    "stall": Measure("longest stall", "time", _stall, has_phases=False, needs_job=True),
    "failover": _of_faults("time to fail over", "time", _failover, has_phases=False),
    "recovery": _of_faults("time to recover", "time", _recovery, has_phases=False),
    "step-time": Measure("mean step time", "time", lambda s: fmean(_step_times(s)), needs_job=True),
    "median-step": Measure("median step", "time", lambda s: median(_step_times(s)), needs_job=True),
    "slowest-step": Measure("slowest step", "time", _slowest_step, needs_job=True),
    "steps": Measure("steps completed", "count", _steps_done, needs_job=True),
    "paths-retired": _counter("paths retired", "retired"),
    "faulty-path-use": _of_faults("data sent on faulty paths", "share", _faulty_path_use),
    "trims": _counter("packets trimmed", "trims"),
    "resends": _counter("packets resent", "resends"),
}
