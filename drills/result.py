"""`results.json`. Later releases must go on reading it: add keys with defaults, and change none.

Times are seconds since a run's traffic started, and rates are bits a second.
"""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from mrclab.common.errors import BadInput
from mrclab.common.units import format_duration, format_rate

FORMAT_VERSION = 1
EXIT_STATUSES = {"passed": 0, "failed": 1, "overloaded": 3}


@dataclass(frozen=True)
class CheckResult:
    name: str
    check: str
    run: str
    passed: bool
    value: float | None
    """None if it could not be measured; `measured` then says why."""
    unit: str
    """Of value, min and max: rate, time, count, share, or problems for a check with no figure."""
    min: float | None
    max: float | None
    measured: str
    limit: str
    of: str | None = None
    absolute: float | None = None
    """The figure itself, where value is its share of another."""
    seconds: float = 0.0
    """How much of the run a figure was taken over."""


@dataclass(frozen=True)
class CommandResult:
    job: str
    host: str
    command: list[str]
    status: int | None
    """None if it had to be stopped."""
    output: str
    """The end of its standard output and error."""

    @property
    def ending(self) -> str:
        return "had to be stopped" if self.status is None else f"exited with {self.status}"


@dataclass(frozen=True)
class JobResult:
    name: str
    hosts: list[str]
    bytes: int
    verified: bool
    error: str
    retransmits: int
    trimmed: int
    paths_retired: int
    longest_stall: float
    step_ends: list[float]
    step_times: list[float]


@dataclass(frozen=True)
class FaultResult:
    kind: str
    target: str
    start: float
    end: float | None
    failover: float | None
    recovery: float | None


@dataclass(frozen=True)
class EventResult:
    time: float
    node: str
    kind: str
    text: str


@dataclass(frozen=True)
class Series:
    """Each value covers the time since the one before it."""

    time: list[float]
    goodput: dict[str, list[float]]
    """By job."""
    planes: dict[str, list[float]]
    """Goodput, by plane."""
    paths: dict[str, list[int]]
    """Data packets, by the spine that they crossed; or by plane, like p0, within a leaf."""
    packets: dict[str, list[int]]
    """trims and resends."""


@dataclass(frozen=True)
class RunResult:
    name: str
    fabric: dict[str, Any]
    seconds: float
    goodput: float
    """Of all jobs, after the warm-up."""
    jobs: list[JobResult]
    commands: list[CommandResult]
    faults: list[FaultResult]
    events: list[EventResult]
    frames: dict[str, Any]
    """sent = received + dropped + swallowed + lost + in_transit."""
    machine: dict[str, Any]
    series: Series
    capture: str | None = None


@dataclass(frozen=True)
class Result:
    version: int
    name: str
    verdict: str
    """passed, failed or overloaded."""
    passed: bool
    switch: str
    seed: int
    started: str
    versions: dict[str, str]
    settings: dict[str, Any]
    checks: list[CheckResult]
    runs: list[RunResult]
    warnings: list[str] = field(default_factory=list)
    rate_to_try: str | None = None

    @property
    def exit_status(self) -> int:
        return EXIT_STATUSES[self.verdict]

    @property
    def headline(self) -> str:
        if self.verdict == "overloaded":
            return "the machine could not keep up, so the checks say nothing about the network"
        failed, total = sum(not check.passed for check in self.checks), len(self.checks)
        return f"{failed} of {total} checks failed" if failed else f"{total} of {total} checks held"

    def as_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), allow_nan=False)

    @classmethod
    def read(cls, path: Path) -> "Result":
        try:
            data = json.loads(path.read_bytes())
            if data["version"] > FORMAT_VERSION:
                raise BadInput(f"{path} is from a newer mrclab", "upgrade to read it")
            return TypeAdapter(cls).validate_python(data)
        except OSError as error:
            raise BadInput(f"cannot read {path}: {error.strerror}", "check the name") from None
        except (ValueError, ValidationError, KeyError, TypeError):
            raise BadInput(f"{path} is not a drill's results.json", "name one that is") from None


def format_value(value: float, unit: str) -> str:
    if unit == "rate":
        return format_rate(value)
    if unit == "time":
        return format_duration(value)
    if unit == "share":
        return f"{round(value * 100, 1):g}%"
    return f"{round(value, 1):,.12g}"
