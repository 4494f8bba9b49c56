"""Judges recordings against a drill's criteria."""

import math
from collections.abc import Callable, Mapping

from mrclab.common.units import format_size
from mrclab.drills.judge.measures import MEASURES, Scope, Unmeasurable, ceiling
from mrclab.drills.result import CheckResult, format_value
from mrclab.drills.run.recording import Recording
from mrclab.drills.spec import timeline
from mrclab.drills.spec.format import Check
from mrclab.drills.spec.plan import Criterion, Window

_PHASE_WORDS = {
    "whole": "",
    "before": "before the faults",
    "during": "during the faults",
    "after": "after the repairs",
}

Finding = tuple[list[str], str]
"""What is wrong; and what to show if nothing is."""


def judge(criterion: Criterion, recordings: Mapping[str, Recording]) -> CheckResult:
    check = criterion.check
    if check.check in MEASURES:
        return _judge_figure(criterion, recordings)
    title, wanted, examine = _FACTS[check.check]
    problems, all_well = examine(check, recordings[criterion.run])
    more = f"; and {len(problems) - 3} more" * (len(problems) > 3)
    return CheckResult(
        name=_title(check, title),
        check=check.check,
        run=criterion.run,
        passed=not problems,
        value=len(problems),
        unit="problems",
        min=None,
        max=0,
        measured="; ".join(problems[:3]) + more or all_well,
        limit=wanted,
    )


def _title(check: Check, subject: str) -> str:
    words = [
        subject,
        f"of {check.job}" if check.job else "",
        _PHASE_WORDS[check.phase],
        f"from {check.since}" if check.since else "",
        f"until {check.until}" if check.until else "",
        f"at {check.at}" if check.at else "",
    ]
    return check.name or " ".join(filter(None, words))


def _judge_figure(criterion: Criterion, recordings: Mapping[str, Recording]) -> CheckResult:
    check, recording = criterion.check, recordings[criterion.run]
    measure, reference = MEASURES[check.check], criterion.reference
    unit = "share" if reference else measure.unit
    value = absolute = None
    seconds = 0.0
    try:
        scope = Scope(recording, check.job, _window(check, recording))
        value = absolute = measure.take(scope)
        seconds = scope.span[1] - scope.span[0]
        measured = format_value(absolute, measure.unit)
        if reference:
            base = _base(criterion, scope, recordings)
            value = absolute / base if base else math.inf if absolute else 1.0
            share = format_value(value, unit) if value < math.inf else "far above"
            measured = f"{share} ({measured} against {format_value(base, measure.unit)})"
    except Unmeasurable as reason:
        value, measured = None, str(reason)
    least, most = criterion.least, criterion.most
    return CheckResult(
        name=_title(check, measure.title),
        check=check.check,
        run=criterion.run,
        passed=value is not None and (least or 0) <= value <= (math.inf if most is None else most),
        value=None if value == math.inf else value,
        unit=unit,
        min=least,
        max=most,
        measured=measured,
        limit=_limit_text(criterion, unit),
        of=reference,
        absolute=absolute,
        seconds=seconds,
    )


def _phase(recording: Recording, phase: str) -> Window:
    if phase not in recording.phases:
        raise Unmeasurable(f"the run had no time {_PHASE_WORDS[phase]}")
    return recording.phases[phase]


def _window(check: Check, recording: Recording) -> Window | None:
    if check.phase == "whole" and not (check.since or check.until):
        return None
    (start, end), seconds = _phase(recording, check.phase), recording.scenario.sizing.seconds
    end = min(seconds(check.until), recording.end) if check.until else end
    return seconds(check.since) if check.since else start, end


def _base(criterion: Criterion, scope: Scope, recordings: Mapping[str, Recording]) -> float:
    take = MEASURES[criterion.check.check].take
    if criterion.reference == "line-rate":
        return ceiling(scope)
    if criterion.reference == "before":
        return take(Scope(scope.recording, scope.job, _phase(scope.recording, "before")))
    other = recordings[str(criterion.reference)]
    try:
        if scope.job and scope.job not in other.jobs:
            raise Unmeasurable(f"there was no job {scope.job}")
        return take(Scope(other, scope.job, scope.window))
    except Unmeasurable as reason:
        raise Unmeasurable(f"in the run {criterion.reference}, {reason}") from None


def _limit_text(criterion: Criterion, unit: str) -> str:
    check, bounds = criterion.check, []
    for words, limit, written in (
        ("at least", criterion.least, check.min),
        ("at most", criterion.most, check.max),
    ):
        if limit is not None:
            scaled = unit == "time" and any(word in str(written) for word in ("frame", "rtt"))
            bounds.append(f"{words} {format_value(limit, unit)}" + f" ({written})" * scaled)
    against = {None: "", "line-rate": " of line rate"}.get(criterion.reference)
    return " and ".join(bounds) + (f" of {criterion.reference}" if against is None else against)


def _verified(check: Check, recording: Recording) -> Finding:
    problems, delivered = [], 0
    for workload in recording.scenario.workloads:
        if not workload.job or check.job not in (None, workload.name):
            continue
        status = recording.jobs.get(workload.name)
        if status is None:
            problem = recording.job_errors.get(workload.name, "it never started")
        elif not status.verified:
            problem = status.error or "what was acknowledged was not all delivered"
        elif status.finished is None:
            problem = "data was still unacknowledged at the end"
        else:
            delivered += status.delivered
            problem = "" if status.delivered or workload.job.size == 0 else "nothing arrived"
        problems += [f"{workload.name}: {problem}"] * bool(problem)
    return problems, f"{format_size(delivered)}, all correct"


def _exit_status(check: Check, recording: Recording) -> Finding:
    commands = [each for each in recording.commands if check.job in (None, each.job)]
    problems = [f"{each.job} on {each.host} {each.ending}" for each in commands if each.status != 0]
    return problems, f"0 on {', '.join(dict.fromkeys(each.host for each in commands))}"


def _health(check: Check, recording: Recording) -> Finding:
    scenario = recording.scenario
    diagnosis = recording.diagnoses[scenario.health_moment(check)]
    expected = diagnosis.faulty
    if check.names is not None:
        expected = [str(timeline.place(scenario.fabric, name)) for name in check.names]
    problems, named = [], set()
    for finding in diagnosis.findings:
        causes = {"-".join(nodes) for nodes in (finding.nodes, *finding.alternatives)}
        named |= causes
        problems += [f"wrongly said: {finding}"] * causes.isdisjoint(expected)
    problems += [f"did not name {name}" for name in expected if name not in named]
    return problems, "; ".join(map(str, diagnosis.findings)) or "nothing"


def _static_tables(check: Check, recording: Recording) -> Finding:
    problems = [f"{switch} was written to" for switch in recording.rewritten]
    return problems, f"none, on {recording.scenario.fabric.switch_count} switches"


_FACTS: dict[str, tuple[str, str, Callable[[Check, Recording], Finding]]] = {
    "verified": ("data verified", "no byte wrong or missing", _verified),
    "exit-status": ("exit status", "0 on every host", _exit_status),
    "health": ("what health named", "the faults and nothing else", _health),
    "static-tables": ("tables written between boots", "none", _static_tables),
}
