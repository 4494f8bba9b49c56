"""The steps of collectives."""

from statistics import fmean, median

from mrclab.drills.judge.figure import InPhase
from mrclab.drills.judge.scope import Scope, Unmeasurable
from mrclab.drills.spec.checks import OfJob, register_check
from mrclab.drills.spec.scenario import Window
from mrclab.drills.spec.traffic import PlannedJob


class OfSteps(OfJob, InPhase):
    """A base for figures of jobs that work in steps."""

    def can_judge(self, job: PlannedJob) -> bool:
        return job.spec is not None and job.spec.program != "stream"


@register_check("step-time", "mean step time", "time")
class StepTime(OfSteps):
    def measure(self, scope: Scope) -> float:
        return fmean(_step_times(scope))


@register_check("median-step", "median step", "time")
class MedianStep(OfSteps):
    def measure(self, scope: Scope) -> float:
        return median(_step_times(scope))


@register_check("slowest-step", "slowest step", "time")
class SlowestStep(OfSteps):
    def measure(self, scope: Scope) -> float:
        """Of all that touch the window, and of those that never ended, as far as they got."""
        recording, (start, end), steps = scope.recording, scope.span, _steps(scope)
        if not steps:
            raise Unmeasurable("no step was completed")
        for name in scope.jobs:
            job, done = recording.scenario.job(name), recording.steps(name)
            if job.spec and len(done) != job.spec.steps:
                began = recording.jobs_at_end[name].started - recording.origin
                stopped = min(job.end or recording.end, recording.end)
                steps.append((done[-1][1] if done else began, stopped))
        if touching := [last - first for first, last in steps if first < end and last > start]:
            return max(touching)
        raise Unmeasurable("no step was under way at that time")


@register_check("steps", "steps completed", "count")
class Steps(OfSteps):
    def measure(self, scope: Scope) -> float:
        if scope.window is None:
            return len(_steps(scope))
        start, end = scope.window
        scope.busy(scope.flows)
        return sum(start < last <= end for _, last in _steps(scope))


def _steps(scope: Scope) -> list[Window]:
    return [step for name in scope.jobs for step in scope.recording.steps(name)]


def _step_times(scope: Scope) -> list[float]:
    """A step belongs to the window in which it ends, so that no fault touches those before it."""
    start, end = scope.span
    if times := [last - first for first, last in _steps(scope) if start < last <= end]:
        return times
    raise Unmeasurable("no step was completed")
