"""`results.json`. Later releases must go on reading it: add keys with defaults, and change none.

Times are seconds since a run's traffic started, and rates are bits a second.
"""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from mrclab.common.errors import BadInput
from mrclab.common.units import format_duration, format_rate
from mrclab.drills.series import Series as Series

FORMAT_VERSION = 1
EXIT_STATUSES = {"passed": 0, "failed": 1, "overloaded": 3}


@dataclass(frozen=True)
class CheckResult:
    """One check on one run."""

    name: str
    """What the report calls it."""
    check: str
    """Its kind, such as goodput."""
    run: str
    """The name of the run that it judged."""
    passed: bool
    """Whether it held."""
    value: float | None
    """None if it could not be measured; `measured` then says why."""
    unit: str
    """Of value, min and max: rate, time, count, share, or problems for a check with no figure."""
    min: float | None
    """The least that passes."""
    max: float | None
    """The most that passes."""
    measured: str
    """The value, in words."""
    limit: str
    """The limits, in words."""
    of: str | None = None
    """What the value is a share of: line-rate, before, or the name of another run."""
    absolute: float | None = None
    """The figure itself, where value is its share of another."""
    seconds: float = 0.0
    """How much of the run a figure was taken over."""


@dataclass(frozen=True)
class CommandResult:
    """A job's command on one host."""

    job: str
    """The job's name."""
    host: str
    """Where it ran, such as h3."""
    command: list[str]
    """The program and its arguments."""
    status: int | None
    """Its exit status; None if it had to be stopped."""
    output: str
    """The end of its standard output and error."""

    @property
    def ending(self) -> str:
        """The status, in words."""
        return "had to be stopped" if self.status is None else f"exited with {self.status}"


@dataclass(frozen=True)
class JobResult:
    """What one item of a drill's `traffic` did, over all its hosts."""

    name: str
    """As the drill gave it, or else its pattern."""
    hosts: list[str]
    """Those that sent or received."""
    bytes: int
    """Payload that was delivered."""
    verified: bool
    """Whether all of that was right."""
    error: str
    """What went wrong, if anything did."""
    retransmits: int
    """Packets that were sent again."""
    trimmed: int
    """Packets that a switch trimmed."""
    paths_retired: int
    """How often a sender stopped using a path."""
    longest_stall: float
    """The longest that a QP waited for its oldest packet to be acknowledged."""
    step_ends: list[float]
    """When each step of a collective ended."""
    step_times: list[float]
    """How long each took."""


@dataclass(frozen=True)
class FaultResult:
    """One link or switch, from a fault to its repair."""

    kind: str
    """link-down, link-loss, switch-stop or switch-hang. A reboot is a switch-stop."""
    target: str
    """The link or the switch."""
    start: float
    """When the fault began."""
    end: float | None
    """When it was repaired, or the switch had booted; None if that never happened."""
    failover: float | None
    """How long any sender went on sending into it; None if no data took that way."""
    recovery: float | None
    """From the repair until each flow that had crossed it did again; None if one did not."""


@dataclass(frozen=True)
class EventResult:
    """Something that a host or a switch reported."""

    time: float
    """When it happened."""
    node: str
    """Where it happened."""
    kind: str
    """One word, such as boot."""
    text: str
    """What happened, in words."""


@dataclass(frozen=True)
class RunResult:
    """One of a drill's runs."""

    name: str
    """As the drill's `runs` gave it, or else the kind of transport."""
    fabric: dict[str, Any]
    """Every key of its fabric."""
    seconds: float
    """How long it lasted."""
    goodput: float
    """Of all jobs, after the warm-up."""
    jobs: list[JobResult]
    """Its traffic, except for commands."""
    commands: list[CommandResult]
    """One for each command and host."""
    faults: list[FaultResult]
    """In the order in which they began."""
    events: list[EventResult]
    """The first 2,000."""
    frames: dict[str, Any]
    """sent = received + dropped (by switches) + swallowed (by faults) + lost + in_transit."""
    machine: dict[str, Any]
    """Whether the machine kept up: how `late` agents ran, and any `causes` of overload."""
    series: Series
    """What the charts are drawn from."""
    capture: str | None = None
    """The name of its pcapng, beside `results.json`."""


@dataclass(frozen=True)
class Result:
    """A drill's verdict and all that was measured: the contents of `results.json`.

    >>> drill = {"fabric": "tiny", "duration": "100 frames", "traffic": [{"pattern": "pairs"}]}
    >>> result = run_drill(load_drill(drill, sim=True))
    >>> result.verdict, result.headline
    ('passed', '1 of 1 checks held')
    >>> [(job.name, job.hosts, job.verified) for job in result.runs[0].jobs]
    [('pairs', ['h0', 'h1'], True)]
    """

    version: int
    """Of this format."""
    name: str
    """The drill's."""
    verdict: str
    """passed, failed or overloaded."""
    passed: bool
    """Whether the verdict is passed."""
    switch: str
    """bmv2, embedded or sim."""
    seed: int
    """Of every random choice."""
    started: str
    """The date and time, in ISO 8601."""
    versions: dict[str, str]
    """Of mrclab, its P4 sources, Python, Mininet and the system."""
    settings: dict[str, Any]
    """Every key, as a drill file that would run it again."""
    checks: list[CheckResult]
    """Those that need not be asked for, and then the file's own."""
    runs: list[RunResult]
    """One, unless the drill has `runs`."""
    warnings: list[str] = field(default_factory=list)
    """Of overload, crashes, and faults that the lab had already."""
    rate_to_try: str | None = None
    """After overload: a `link_rate` that the machine may keep up with."""

    @property
    def exit_status(self) -> int:
        """What `mrclab drill` exits with: 0 passed, 1 failed, 3 overloaded."""
        return EXIT_STATUSES[self.verdict]

    @property
    def headline(self) -> str:
        """The reason for the verdict, in one line."""
        if self.verdict == "overloaded":
            return "the machine could not keep up, so the checks say nothing about the network"
        failed, total = sum(not check.passed for check in self.checks), len(self.checks)
        return f"{failed} of {total} checks failed" if failed else f"{total} of {total} checks held"

    def as_json(self) -> str:
        """The text of `results.json`."""
        return json.dumps(dataclasses.asdict(self), allow_nan=False)

    @classmethod
    def read(cls, path: Path) -> "Result":
        """A stored `results.json`, of this release or an earlier one."""
        try:
            data = json.loads(path.read_bytes())
            if data["version"] > FORMAT_VERSION:
                raise BadInput(f"{path} is from a newer mrclab", "upgrade to read it")
            return TypeAdapter(cls).validate_python(data)
        except OSError as error:
            raise BadInput(f"cannot read {path}: {error.strerror}", "check the name") from None
        except (ValueError, KeyError, TypeError):
            raise BadInput(f"{path} is not a drill's results.json", "name one that is") from None


def format_value(value: float, unit: str) -> str:
    """A check's value or limit, as a report shows it."""
    if unit == "rate":
        return format_rate(value)
    if unit == "time":
        return format_duration(value)
    if unit == "share":
        return f"{round(value * 100, 1):g}%"
    return f"{round(value, 1):,.12g}"
