"""What the transport delivered, and what it took."""

from statistics import fmean

from mrclab.drills.judge.figure import FigureCheck, InPhase, Scope, Unmeasurable
from mrclab.drills.spec.checks import OfJob, register_check


@register_check("goodput", "goodput", "rate")
class Goodput(OfJob, InPhase):
    needs_job = False  # it measures what commands send, too

    def measure(self, scope: Scope) -> float:
        return scope.goodput(scope.flows)


@register_check("fairness", "slowest flow against the mean", "share")
class Fairness(OfJob, InPhase):
    def measure(self, scope: Scope) -> float:
        rates = [scope.goodput([flow]) for flow in scope.flows]
        if not any(rates):
            raise Unmeasurable("no data arrived")
        return min(rates) / fmean(rates)


@register_check("stall", "longest stall", "time")
class Stall(OfJob, FigureCheck):
    def measure(self, scope: Scope) -> float:
        if not scope.jobs:
            raise Unmeasurable("no job reported")
        return max(scope.recording.jobs[name].longest_stall for name in scope.jobs)


@register_check("paths-retired", "paths retired", "count")
class PathsRetired(InPhase):
    def measure(self, scope: Scope) -> float:
        return scope.count(lambda sample: sample.counts["retired"])


@register_check("trims", "packets trimmed", "count")
class Trims(InPhase):
    def measure(self, scope: Scope) -> float:
        return scope.count(lambda sample: sample.counts["trims"])


@register_check("resends", "packets resent", "count")
class Resends(InPhase):
    def measure(self, scope: Scope) -> float:
        return scope.count(lambda sample: sample.counts["resends"])
