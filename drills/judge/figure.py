"""Checks that measure a figure, and hold it to limits."""

import dataclasses
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from mrclab.common import units
from mrclab.common.errors import BadInput, BadValue, at_key
from mrclab.common.fields import Label, Time, setting
from mrclab.drills.result import CheckResult, format_value
from mrclab.drills.run.recording import FlowKey, Recording, Sample
from mrclab.drills.spec import timeline
from mrclab.drills.spec.checks import PHASES, Check, Criterion, Phase, choose
from mrclab.drills.spec.scenario import Scenario, Window

_WHY_NO_PHASE = {
    "before": ("no fault comes after the warm-up", "add one, or judge another phase"),
    "during": ("the timeline has no fault", "add one, or judge another phase"),
    "after": ("no time is left once the faults are repaired", "repair them, or raise `duration`"),
}


class Unmeasurable(Exception):
    """The run gave nothing to measure, so the check fails. The message says why."""


@dataclass(frozen=True)
class Scope:
    """A run's recording, limited to a job and a window of time."""

    recording: Recording
    job: str | None
    """None for all of them."""
    window: Window | None
    """None for all of the run, warm-up included."""

    @property
    def span(self) -> Window:
        """The window, or else the run without its warm-up."""
        return self.window or self.recording.phases["whole"]

    @property
    def jobs(self) -> list[str]:
        """Those that reported, by their names in `recording.jobs`."""
        return [name for name in self.recording.jobs if self.job in (None, name)]

    @property
    def flows(self) -> list[FlowKey]:
        """Of all those jobs."""
        jobs = [job for job in self.recording.scenario.jobs if self.job in (None, job.name)]
        return [(job.name, *flow) for job in jobs if job.spec for flow in job.spec.flows]

    def goodput(self, flows: list[FlowKey]) -> float:
        """Bits a second. With no flows, as when all traffic is commands: all that was received."""

        def payload(sample: Sample) -> float:
            return sum(sample.flows[flow] for flow in flows) if flows else sample.planes.total()

        start, end = self.span
        if not start < end:
            raise Unmeasurable("the run ended before that time")
        return 8 * self.recording.growth(payload, self.span) / (end - start)

    def count(self, total: Callable[[Sample], float]) -> float:
        """How much a running total grew. Without a window, the warm-up counts too."""
        return round(self.recording.growth(total, self.window or (0.0, self.recording.end)))

    def line_rate(self) -> float:
        """Bits a second that the ports of the senders, or else of the receivers, can carry."""
        port_rates, flows = self.recording.scenario.fabric.port_rates, self.flows
        ends = {sender for _, sender, _ in flows}, {receiver for _, _, receiver in flows}
        return min(sum(sum(port_rates(host).values()) for host in hosts) for hosts in ends)


@dataclass(frozen=True, kw_only=True)
class FigureCheck(Check, ABC):
    """A base for checks that `measure` one number."""

    min: Label | None = setting(None, "The least that passes.")
    max: Label | None = setting(None, "The most that passes.")
    of: Label | None = setting(
        None, "Makes min and max percentages of: line-rate, before, or another run by its name."
    )

    needs_fault: ClassVar[bool] = False
    """Whether it is refused in a drill whose timeline has none."""

    @abstractmethod
    def measure(self, scope: Scope) -> float:
        """In bits a second, seconds, a count or a share, as `unit` says. Raises `Unmeasurable`."""

    def resolve(self, scenario: Scenario, other_runs: list[str]) -> Criterion:
        criterion = super().resolve(scenario, other_runs)
        reference = self._reference(other_runs)
        self._check_times(scenario, reference)
        with at_key("min"):
            least = self._limit(self.min, scenario)
        with at_key("max"):
            most = self._limit(self.max, scenario)
        if least is None and most is None:
            raise BadInput(f"{self.check} needs a limit", "add `min` or `max`")
        if least is not None and most is not None and least > most:
            raise BadValue(("min",), "is above max", "lower it")
        return dataclasses.replace(criterion, reference=reference, least=least, most=most)

    def _reference(self, other_runs: list[str]) -> str | None:
        if self.of is None:
            return None
        choices = list(other_runs)
        if isinstance(self, InPhase):
            choices.append("before")
        if self.unit == "rate":
            choices.append("line-rate")
        if not choices:
            raise BadValue(
                ("of",), f"there is no other run to compare {self.check} with", "add one"
            )
        return choose("of", self.of, choices)

    def _check_times(self, scenario: Scenario, reference: str | None) -> None:
        faults = timeline.faulty_spans(scenario.actions, scenario.fabric)
        phases = scenario.phases(faults, scenario.duration)
        if self.needs_fault and not faults:
            raise BadValue(("check",), f"{self.check} needs a fault in the timeline", "add one")
        if self.phase not in phases:
            raise BadValue(("phase",), *_WHY_NO_PHASE[self.phase])
        if reference == "before" and "before" not in phases:
            raise BadValue(("of",), *_WHY_NO_PHASE["before"])
        start, end = self._moved(phases[self.phase], scenario)
        if not start < end <= scenario.duration:
            cause = "leaves no time to judge, or lies past the drill's end"
            raise BadValue(("until" if self.until else "since",), cause, "move it")

    def _moved(self, phase: Window, scenario: Scenario) -> Window:
        """The phase, with its ends moved to `since` and `until`."""
        start = scenario.sizing.seconds(self.since) if self.since else phase[0]
        return start, scenario.sizing.seconds(self.until) if self.until else phase[1]

    def _limit(self, text: str | None, scenario: Scenario) -> float | None:
        if text is None:
            return None
        percentage = re.fullmatch(r"(\d{1,9}(\.\d{1,9})?) ?%", text, re.ASCII)
        if self.of is not None:
            if not percentage:
                raise BadInput(f"with `of`, {text!r} must be a percentage", "write it like 90%")
            return float(percentage[1]) / 100
        if self.unit == "share":
            return units.parse_share(text)
        if percentage:
            raise BadInput(f"{text} of what? Add a key like `of: before`")
        if self.unit == "rate":
            return units.parse_total_rate(text)
        if self.unit == "time":
            return scenario.sizing.seconds(units.parse_span(text))
        if not re.fullmatch(r"\d{1,15}", text, re.ASCII):
            raise BadInput(f"{text!r} is not a count", "write a whole number")
        return float(text)

    def judge(self, criterion: Criterion, recordings: Mapping[str, Recording]) -> CheckResult:
        """Measure the criterion's run, and any that it is compared with."""
        recording = recordings[criterion.run]
        unit = "share" if criterion.reference else self.unit
        value = absolute = None
        seconds = 0.0
        try:
            scope = Scope(recording, self.job, self._window(recording))
            value = absolute = self.measure(scope)
            seconds = scope.span[1] - scope.span[0]
            measured = format_value(absolute, self.unit)
            if criterion.reference:
                base = self._base(criterion.reference, scope, recordings)
                value = absolute / base if base else math.inf if absolute else 1.0
                share = format_value(value, unit) if value < math.inf else "far above"
                measured = f"{share} ({measured} against {format_value(base, self.unit)})"
        except Unmeasurable as reason:
            value, measured = None, str(reason)
        least, most = criterion.least or 0, math.inf if criterion.most is None else criterion.most
        return CheckResult(
            name=self.label,
            check=self.check,
            run=criterion.run,
            passed=value is not None and least <= value <= most,
            value=None if value == math.inf else value,
            unit=unit,
            min=criterion.least,
            max=criterion.most,
            measured=measured,
            limit=self._limit_text(criterion, unit),
            of=criterion.reference,
            absolute=absolute,
            seconds=seconds,
        )

    def _window(self, recording: Recording) -> Window | None:
        if self.phase == "whole" and not (self.since or self.until):
            return None
        start, end = self._moved(_phase(recording, self.phase), recording.scenario)
        return start, min(end, recording.end) if self.until else end

    def _base(self, reference: str, scope: Scope, recordings: Mapping[str, Recording]) -> float:
        """What the figure is a percentage of."""
        if reference == "line-rate":
            return scope.line_rate()
        if reference == "before":
            return self.measure(
                Scope(scope.recording, scope.job, _phase(scope.recording, "before"))
            )
        other = recordings[reference]
        try:
            if scope.job and scope.job not in other.jobs:
                raise Unmeasurable(f"there was no job {scope.job}")
            return self.measure(Scope(other, scope.job, scope.window))
        except Unmeasurable as reason:
            raise Unmeasurable(f"in the run {reference}, {reason}") from None

    def _limit_text(self, criterion: Criterion, unit: str) -> str:
        """Like `at most 839 ms (8 rtt)`, or `at least 90% of line rate`."""
        bounds = []
        for words, limit, written in (
            ("at least", criterion.least, self.min),
            ("at most", criterion.most, self.max),
        ):
            if limit is not None:
                scales = unit == "time" and any(word in str(written) for word in ("frame", "rtt"))
                as_written = f" ({written})" if scales else ""
                bounds.append(f"{words} {format_value(limit, unit)}{as_written}")
        reference = "line rate" if criterion.reference == "line-rate" else criterion.reference
        return " and ".join(bounds) + (f" of {reference}" if reference else "")


@dataclass(frozen=True, kw_only=True)
class InPhase(FigureCheck):
    """A base for figures that can be taken over a part of the run."""

    phase: Phase = setting("whole", "Relative to the faults.")
    since: Time | None = setting(None, "Judge from this time, instead of the phase's start.")
    until: Time | None = setting(None, "Judge up to this time, instead of the phase's end.")


def _phase(recording: Recording, phase: str) -> Window:
    if phase not in recording.phases:
        raise Unmeasurable(f"the run had no time {PHASES[phase]}")
    return recording.phases[phase]
