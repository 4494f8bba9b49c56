"""When a run has to be looked at: at the edges of its checks' windows, and for its charts."""

import math

from mrclab.drills.spec import timeline
from mrclab.drills.spec.plan import Plan
from mrclab.drills.spec.scenario import Scenario
from mrclab.drills.spec.traffic import PlannedJob

SAMPLES = 120
"""A chart has from this many points to twice as many."""
MIN_LIVE_INTERVAL = 0.05
"""Seconds between the samples of a live run."""


def edges(plan: Plan, scenario: Scenario) -> list[float]:
    """The times within a run at which a window may begin or end, as far as the file tells.

    Those of the other runs count too, since `of` takes one run's window to another.
    """
    times: set[float] = set()
    for each in plan.scenarios:
        faults = timeline.faulty_spans(each.actions, each.fabric)
        times.update(*each.phases(faults, each.duration).values())
        for criterion in plan.criteria:
            if criterion.run == each.name:
                moved = filter(None, (criterion.check.since, criterion.check.until))
                times.update(map(each.sizing.seconds, moved))
    return sorted(time for time in times if 0 < time < scenario.duration)


def sample_interval(scenario: Scenario, live: bool) -> float:
    """For finite work it follows from the work, so that a longer `duration` changes nothing."""
    last_action = scenario.actions[-1].at if scenario.actions else 0.0
    least = max(last_action, *(_earliest_end(job, scenario) for job in scenario.jobs))
    finest = max(scenario.sizing.frame_time, MIN_LIVE_INTERVAL if live else 0.0)
    length = max(min(least, scenario.duration), min(finest, scenario.duration))
    return length / max(1, int(min(SAMPLES, length / finest)))


def _earliest_end(job: PlannedJob, scenario: Scenario) -> float:
    if job.spec is None:
        return job.start
    if not (work := job.work):
        return job.end or math.inf
    rates = (sum(scenario.fabric.port_rates(sender).values()) for sender, _ in work)
    sending = max(8 * size / rate for size, rate in zip(work.values(), rates, strict=True))
    return min(job.end or math.inf, job.start + sending + (job.spec.steps or 0) * job.spec.compute)
