"""What the transport delivered, and what it took."""

from contextlib import suppress
from statistics import fmean

from mrclab.drills.judge.figure import FigureCheck, InPhase
from mrclab.drills.judge.scope import Scope, Unmeasurable
from mrclab.drills.run.readings import Measured
from mrclab.drills.spec.checks import OfJob, register_check


@register_check("goodput", "goodput", "rate")
class Goodput(OfJob, InPhase):
    needs_job = False  # it measures what commands send, too

    def measure(self, scope: Scope) -> float:
        if not scope.flows:
            _count(scope, "sent")
        return scope.goodput(scope.flows)


@register_check("fairness", "slowest flow against the mean", "share")
class Fairness(OfJob, InPhase):
    def measure(self, scope: Scope) -> float:
        """Of the flows that ran in the window, each over the time for which it did."""
        scope.busy(scope.flows)
        rates = []
        for flow in scope.flows:
            with suppress(Unmeasurable):
                rates.append(scope.goodput([flow]))
        if not any(rates):
            raise Unmeasurable("no data arrived")
        return min(rates) / Measured(fmean(rates), fmean(rate.error for rate in rates))


@register_check("stall", "longest stall", "time")
class Stall(OfJob, FigureCheck):
    def measure(self, scope: Scope) -> float:
        if not scope.jobs:
            raise Unmeasurable("no job reported")
        if longest := max(scope.recording.jobs[name].longest_stall for name in scope.jobs):
            return longest
        raise Unmeasurable("no data was sent")  # even a sound QP waits for a round trip


@register_check("paths-retired", "paths retired", "count")
class PathsRetired(InPhase):
    def measure(self, scope: Scope) -> float:
        return _count(scope, "retired")


@register_check("trims", "packets trimmed", "count")
class Trims(InPhase):
    def measure(self, scope: Scope) -> float:
        return _count(scope, "trims")


@register_check("resends", "packets resent", "count")
class Resends(InPhase):
    def measure(self, scope: Scope) -> float:
        return _count(scope, "resends")


def _count(scope: Scope, name: str) -> float:
    """A count of zero says something only if there was data to count it of."""
    count = scope.count(lambda sample: sample.counts[name])
    if not (count or scope.count(lambda sample: sample.counts["sent"])):
        raise Unmeasurable("no data was sent" + (" at that time" if scope.window else ""))
    return count
