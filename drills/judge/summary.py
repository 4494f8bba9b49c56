"""Turns recordings into a result with a verdict."""

import dataclasses
import math
import platform
from datetime import datetime
from importlib.metadata import version

from mrclab.common.units import exact_rate, format_duration
from mrclab.drills import result
from mrclab.drills.judge.checks.facts import FactCheck
from mrclab.drills.judge.figure import FigureCheck, Scope
from mrclab.drills.judge.series import series
from mrclab.drills.run.recording import Outage, Recording
from mrclab.drills.spec.load import plain_fabric
from mrclab.drills.spec.plan import Plan
from mrclab.lab.observe.overload import OverloadReport
from mrclab.p4.program import BUILT_IN, source_hash

MAX_EVENTS = 2000


def summarise(plan: Plan, recordings: list[Recording], started: datetime) -> result.Result:
    """Judge the recordings of a plan's runs."""
    by_name = {recording.scenario.name: recording for recording in recordings}
    judged = []
    for criterion in plan.criteria:
        assert isinstance(criterion.check, FigureCheck | FactCheck)
        judged.append(criterion.check.judge(criterion, by_name))
    worst = overload([(each.machine, each.end) for each in recordings if each.machine], judged)
    verdict = "overloaded" if worst else "passed" if all(c.passed for c in judged) else "failed"
    warnings = [worst.warning] if worst else []
    warnings += plan.ignored
    warnings += [note for recording in recordings for note in recording.notes]
    return result.Result(
        version=result.FORMAT_VERSION,
        name=plan.drill.name,
        verdict=verdict,
        passed=verdict == "passed",
        switch=plan.switch,
        seed=plan.seed,
        started=started.isoformat(timespec="seconds"),
        versions=versions(),
        settings=plan.settings,
        checks=judged,
        runs=[_run(recording) for recording in recordings],
        warnings=list(dict.fromkeys(warnings)),
        rate_to_try=exact_rate(worst.rate_to_try) if worst else None,
    )


def overload(
    reports: list[tuple[OverloadReport, float]], judged: list[result.CheckResult]
) -> OverloadReport | None:
    """The overload that voids the checks: a severe one, or one that could explain every failure.

    Each report on the machine comes with the length of its run.
    """
    if severe := [report for report, _ in reports if report.overloaded]:
        return min(severe, key=lambda report: report.rate_to_try)
    misses = [_seconds_short(check) for check in judged if not check.passed]
    for report, length in reports:
        late = report.late * length
        if misses and max(misses) <= 2 * late:  # a sender's lateness adds to its receiver's
            cause = f"an agent lost {format_duration(late)}, which could explain what failed"
            return dataclasses.replace(report, causes=(cause,))
    return None


def _seconds_short(check: result.CheckResult) -> float:
    """The delay that would account for a failure; infinite where none could."""
    if check.value is None or check.unit in ("count", "problems"):
        return math.inf
    limit = check.min if check.min and check.value < check.min else check.max or 0.0
    miss = abs(check.value - limit)
    return miss if check.unit == "time" else check.seconds * miss / max(check.value, limit)


def versions() -> dict[str, str]:
    """Of everything that a result depends on."""
    return {
        "mrclab": version("mrclab"),
        "p4_sources": source_hash(BUILT_IN)[:12],
        "python": platform.python_version(),
        "mininet": version("mininet"),
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
    }


def _run(recording: Recording) -> result.RunResult:
    scenario, whole = recording.scenario, Scope(recording, job=None, window=None)
    events = [
        result.EventResult(max(0.0, each.time - recording.origin), each.node, each.kind, each.text)
        for each in recording.events[:MAX_EVENTS]
    ]
    return result.RunResult(
        name=scenario.name,
        fabric=plain_fabric(scenario.fabric),
        seconds=recording.end,
        goodput=whole.goodput(whole.flows),
        jobs=[_job(recording, job.name) for job in scenario.jobs if job.name in recording.jobs],
        commands=recording.commands,
        faults=[_fault(recording, outage) for outage in recording.outages],
        events=events,
        frames=dataclasses.asdict(recording.frames) if recording.frames else {},
        machine=dataclasses.asdict(recording.machine) if recording.machine else {},
        series=series(recording),
        capture=recording.capture,
    )


def _fault(recording: Recording, outage: Outage) -> result.FaultResult:
    place, start, end = str(outage.place), outage.start, outage.end
    failover, recovery = recording.failover(outage), recording.recovery(outage)
    return result.FaultResult(outage.kind, place, start, end, failover, recovery)


def _job(recording: Recording, name: str) -> result.JobResult:
    status = recording.jobs[name]
    return result.JobResult(
        name=name,
        hosts=[f"h{host}" for host in sorted({host for flow in status.flows for host in flow})],
        bytes=status.delivered,
        verified=status.verified,
        error=status.error,
        retransmits=status.retransmits,
        trimmed=status.trimmed,
        paths_retired=status.paths_retired,
        longest_stall=status.longest_stall,
        step_ends=[end for _, end in recording.steps(name)],
        step_times=status.step_times,
    )
