"""Turns a file's checks into criteria, refusing those that could not be judged."""

import dataclasses
import re
from collections.abc import Iterable, Sequence

from mrclab.common import units
from mrclab.common.errors import BadInput, BadValue, suggest
from mrclab.drills.judge.measures import MEASURES, Measure
from mrclab.drills.spec import timeline
from mrclab.drills.spec.format import Check
from mrclab.drills.spec.plan import Criterion, Scenario
from mrclab.lab.lab import MAX_PROBING_HOSTS

REFERENCES = ("line-rate", "before")
_FACT_KEYS = {
    "verified": ("job",),
    "exit-status": ("job",),
    "health": ("at", "names"),
    "static-tables": (),
}
_NO_PHASE = {
    "before": "no fault comes after the warm-up; add one, or judge another phase",
    "during": "the timeline has no fault; add one, or judge another phase",
    "after": "no time is left once the faults are repaired; repair them, or raise `duration`",
}


def resolve(checks: Sequence[Check], scenarios: Sequence[Scenario]) -> tuple[Criterion, ...]:
    """Raises `BadValue` below `checks`."""
    criteria: list[Criterion] = []
    for position, check in enumerate(checks):
        try:
            criteria += [_criterion(check, each, scenarios) for each in _judged(check, scenarios)]
        except BadValue as error:
            raise BadValue(("checks", position, *error.key), error.cause, error.remedy) from None
    return (*_implied(criteria, scenarios), *criteria)


def _implied(criteria: list[Criterion], scenarios: Sequence[Scenario]) -> Iterable[Criterion]:
    """Wrong data or a failed command fails a drill, unless the file says which to look at."""
    asked = {criterion.check.check for criterion in criteria}
    for scenario in scenarios:
        for kind in "verified", "exit-status":
            if kind not in asked and _jobs_for(kind, scenario):
                yield Criterion(Check(kind), scenario.name, None, None, None)


def _judged(check: Check, scenarios: Sequence[Scenario]) -> Sequence[Scenario]:
    if check.run is not None:
        name = _spelling("run", check.run, [scenario.name for scenario in scenarios])
        return [scenario for scenario in scenarios if scenario.name == name]
    holds_for_all = check.check in ("verified", "exit-status", "static-tables")
    return scenarios if holds_for_all else scenarios[:1]


def _spelling(key: str, given: str, choices: list[str]) -> str:
    for choice in choices:
        if choice.lower() == given.lower():
            return choice
    raise BadValue((key,), f"{given!r} cannot be used here", suggest(given, choices))


def _jobs_for(kind: str, scenario: Scenario) -> list[str]:
    """The traffic that a kind of check can judge."""
    workloads = scenario.workloads
    if kind == "exit-status":
        return [each.name for each in workloads if each.command]
    if kind in ("step-time", "median-step", "slowest-step", "steps"):
        return [each.name for each in workloads if each.has_steps]
    return [each.name for each in workloads if each.job]


def _criterion(check: Check, scenario: Scenario, scenarios: Sequence[Scenario]) -> Criterion:
    measure = MEASURES.get(check.check)
    _refuse_idle_keys(check, measure)
    jobs = _jobs_for(check.check, scenario)
    needs_job = measure.needs_job if measure else "job" in _FACT_KEYS[check.check]
    if not jobs and (needs_job or check.job or (check.of or "").lower() == "line-rate"):
        raise BadValue(
            ("check",), f"there is no traffic that {check.check} could judge", "add some"
        )
    if check.job is not None:
        check = dataclasses.replace(check, job=_spelling("job", check.job, jobs))
    if check.check == "health":
        _check_health(check, scenario)
    if measure is None:
        return Criterion(check, scenario.name, None, None, None)

    reference = None
    if check.of is not None:
        choices = [other.name for other in scenarios if other is not scenario]
        choices += ["before"] * measure.has_phases + ["line-rate"] * (measure.unit == "rate")
        if not choices:
            raise BadValue(
                ("of",), f"there is no other run to compare {check.check} with", "add one"
            )
        reference = _spelling("of", check.of, choices)
    _check_times(check, measure, reference, scenario)
    least, most = (_limit(check, key, measure, scenario) for key in ("min", "max"))
    if least is None and most is None:
        raise BadValue((), f"{check.check} needs a limit", "add `min` or `max`")
    if least is not None and most is not None and least > most:
        raise BadValue(("min",), "is above max", "lower it")
    return Criterion(check, scenario.name, reference, least, most)


def _refuse_idle_keys(check: Check, measure: Measure | None) -> None:
    used = ["check", "name", "run", *_FACT_KEYS.get(check.check, ("min", "max", "of"))]
    if measure:
        used += ["job"] * measure.by_job + ["phase", "since", "until"] * measure.has_phases
    for field in dataclasses.fields(check):
        if field.name not in used and getattr(check, field.name) != field.default:
            raise BadValue((field.name,), f"means nothing for {check.check}", "remove it")


def _check_times(check: Check, measure: Measure, reference: str | None, scenario: Scenario) -> None:
    faults = timeline.faulty_spans(scenario.actions, scenario.fabric)
    phases = scenario.phases(faults, scenario.duration)
    if measure.needs_fault and not faults:
        raise BadValue(("check",), f"{check.check} needs a fault in the timeline", "add one")
    if check.phase not in phases:
        raise BadValue(("phase",), _NO_PHASE[check.phase])
    if reference == "before" and "before" not in phases:
        raise BadValue(("of",), _NO_PHASE["before"])
    start, end = phases[check.phase]
    start = scenario.sizing.seconds(check.since) if check.since else start
    end = scenario.sizing.seconds(check.until) if check.until else end
    if not start < end <= scenario.duration:
        key = "until" if check.until else "since"
        raise BadValue((key,), "leaves no time to judge, or lies past the drill's end", "move it")


def _check_health(check: Check, scenario: Scenario) -> None:
    fabric = scenario.fabric
    if not fabric.probing.enabled or fabric.host_count > MAX_PROBING_HOSTS:
        raise BadValue(
            ("check",),
            f"health needs probing.enabled and at most {MAX_PROBING_HOSTS} hosts",
            "change the fabric, or remove the check",
        )
    if scenario.health_moment(check) > scenario.duration:
        raise BadValue(("at",), "is after the drill's end", "raise `duration`")
    try:
        for name in check.names or ():
            timeline.place(fabric, name)
    except BadInput as error:
        raise BadValue(("names",), str(error)) from None


def _limit(check: Check, key: str, measure: Measure, scenario: Scenario) -> float | None:
    text: str | None = getattr(check, key)
    if text is None:
        return None
    percentage = re.fullmatch(r"(\d{1,9}(\.\d{1,9})?) ?%", text, re.ASCII)
    try:
        if check.of is not None:
            if not percentage:
                raise BadInput(f"with `of`, {text!r} must be a percentage", "write it like 90%")
            return float(percentage[1]) / 100
        if measure.unit == "share":
            return units.parse_share(text)
        if percentage:
            raise BadInput(f"{text} of what? Add a key like `of: before`")
        if measure.unit == "rate":
            return units.parse_rate(text)
        if measure.unit == "time":
            return scenario.sizing.seconds(units.parse_span(text))
        if not re.fullmatch(r"\d{1,15}", text, re.ASCII):
            raise BadInput(f"{text!r} is not a count", "write a whole number")
        return float(text)
    except BadInput as error:
        raise BadValue((key,), str(error)) from None
