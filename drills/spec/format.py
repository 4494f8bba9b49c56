"""The keys of a drill file."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, WithJsonSchema

from mrclab.common.fields import (
    Name,
    Section,
    Share,
    Size,
    Text,
    Time,
    format_version,
    one_of,
    setting,
)
from mrclab.common.units import Span

FORMAT_VERSION = 1
MAX_ACTIONS = 10_000
"""In a timeline, once its repeats, targets and repairs are written out."""

STREAMS = ("pairs", "ring", "permutation", "incast")
COLLECTIVES = ("all-to-all", "all-reduce", "training")
ACTIONS = (
    "link-down", "link-loss", "link-up", "switch-reboot", "switch-stop", "switch-hang",
    "switch-start", "deny", "allow", "repair",
)  # fmt: skip
CHECKS = (
    "verified", "goodput", "fairness", "stall", "failover", "recovery", "step-time",
    "median-step", "slowest-step", "steps", "paths-retired", "faulty-path-use", "trims", "resends",
    "health", "static-tables", "exit-status",
)  # fmt: skip
PHASES = ("whole", "before", "during", "after")

_TEXT_OR_LIST = WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}})


def _split_names(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _through_shell(value: object) -> object:
    return ["sh", "-c", value] if isinstance(value, str) else value


Names = Annotated[tuple[Name, ...], BeforeValidator(_split_names), _TEXT_OR_LIST]
Command = Annotated[tuple[str, ...], BeforeValidator(_through_shell), _TEXT_OR_LIST]
Label = Annotated[str, Text(lambda text: " ".join(text.split()))]


@dataclass(frozen=True)
class Traffic(Section):
    """One job. Several can share the fabric."""

    pattern: Annotated[str, one_of(*STREAMS, *COLLECTIVES, "command")]
    name: Label = setting("", "What checks and the report call it. Default: its pattern.")
    hosts: Names = setting((), "In order, like h3; leaf1 is that leaf's first. Default: all.")
    size: Size | None = setting(
        None, "Bytes that each flow carries, or that each host brings to a step."
    )
    steps: int | None = setting(None, "Of a collective. Default: until the drill ends.", ge=1)
    compute: Time | None = setting(
        None, "Work before each step's exchange. Default: 20 frames for training, else none."
    )
    command: Command = setting((), "For the pattern `command`: a shell line, or a list of words.")
    start: Time = setting(Span(0), "When it begins.")
    lasts: Time | None = setting(None, "How long it runs. Default: until the drill ends.")


@dataclass(frozen=True)
class Entry(Section):
    """A fault or a repair."""

    do: Annotated[str, one_of(*ACTIONS)]
    at: Time = setting(Span(0), "When. What happens at 0 is done before the traffic starts.")
    target: Names = setting((), "Links like p0l0-p0s1, or switches. A * stands for any number.")
    lasts: Time | None = setting(None, "Undo it after this long. Default: leave it.")
    loss: Share | None = setting(None, "For link-loss: the share of frames lost.")
    one_way: bool = setting(False, "For link-loss: only what the end named first sends.")
    pick: int | None = setting(
        None, "Each time, take only so many of the targets, drawn from the seed.", ge=1
    )
    repeat: int = setting(1, "How many times.", ge=1, le=MAX_ACTIONS)
    every: Time | None = setting(None, "From one time to the next. Default: twice `lasts`.")
    jitter: Time = setting(Span(0), "Delay each time by up to this, drawn from the seed.")


@dataclass(frozen=True)
class Check(Section):
    """Something that must hold for the drill to pass."""

    check: Annotated[str, one_of(*CHECKS)]
    name: Label = setting("", "What the report calls it. Default: from its keys.")
    run: Label | None = setting(None, "The run to judge. Default: the first.")
    job: Label | None = setting(None, "The traffic to judge. Default: all of it.")
    phase: Annotated[str, one_of(*PHASES)] = setting("whole", "Relative to the faults.")
    since: Time | None = setting(None, "Judge from this time, instead of the phase's start.")
    until: Time | None = setting(None, "Judge up to this time, instead of the phase's end.")
    min: Label | None = setting(None, "The least that passes.")
    max: Label | None = setting(None, "The most that passes.")
    of: Label | None = setting(
        None, "Makes min and max percentages of: line-rate, before, or another run by its name."
    )
    at: Time | None = setting(None, "For health: when to ask. Default: before the first repair.")
    names: Names | None = setting(None, "For health: all it must name. Default: the faults.")


@dataclass(frozen=True)
class Run(Section):
    """One of several runs that are set side by side."""

    name: Label
    set: dict[str, Any] = setting({}, "Keys that differ in this run, as --set would give them.")


@dataclass(frozen=True)
class Drill(Section):
    """An mrclab drill: a fabric, traffic, a timeline of faults and repairs, and checks."""

    duration: Time
    traffic: tuple[Traffic, ...]
    version: Annotated[int, format_version(FORMAT_VERSION)] = setting(
        FORMAT_VERSION, "The version of the file format."
    )
    name: Label = setting("", "Default: the file's name.")
    summary: Label = setting("", "One line on what it shows.")
    claim: Label = setting("", "A paragraph on the claim that it tests.")
    simulated_only: bool = setting(False, "Always simulate it, as no machine could run it live.")
    fabric: Any = setting("small", "A preset, a fabric file, or a fabric's keys.")
    warm_up: Time = setting(Span(5, "rtt"), "The start, which checks of a phase leave out.")
    settle: Time = setting(Span(10, "rtt"), "From the last repair until the phase `after`.")
    timeline: tuple[Entry, ...] = setting((), "Faults and repairs.")
    runs: tuple[Run, ...] = setting((), "Variants to run side by side. Default: one run.")
    checks: tuple[Check, ...] = setting((), "Data and exit statuses are checked in any case.")
