"""Reads a drill, and refuses whatever is wrong with it before anything starts."""

import copy
import dataclasses
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mrclab.common.document import Document, as_plain
from mrclab.common.errors import BadInput, BadValue, suggest
from mrclab.drills.spec import checks as criteria
from mrclab.drills.spec.format import Drill
from mrclab.drills.spec.plan import Plan, Scenario
from mrclab.host_agent.context import algorithms
from mrclab.lab import Lab, programs
from mrclab.lab.live import machine
from mrclab.lab.sim.network import MAX_HOSTS_IN_USE
from mrclab.topo.fabric import DEFAULT_BMV2_RATE, DEFAULT_RATE, Fabric
from mrclab.topo.load import PRESETS, fabric_document, read_fabric

BUILT_IN = Path(__file__).parents[1] / "builtin"
MAX_RUNS = 16

DrillSource = Mapping[str, Any] | Path | str
Overrides = Mapping[str, object]

_DRILL_KEYS = [field.name for field in dataclasses.fields(Drill)]
_FABRIC_KEYS = [field.name for field in dataclasses.fields(Fabric) if field.name != "version"]
_SHARED_BY_RUNS = ("version", "name", "summary", "claim", "simulated_only", "runs", "checks")
_FILE_KEYS = ("program", "hook", "transport.path_policy", "transport.congestion_control")


def built_in_drills() -> dict[str, Drill]:
    files = sorted(BUILT_IN.glob("*.yaml"))
    return {file.stem: Document.read(file).validate(Drill) for file in files}


def load_drill(
    source: DrillSource,
    overrides: Overrides | None = None,
    *,
    sim: bool = False,
    switch: str = "auto",
    seed: int = 0,
    lab: Lab | None = None,
) -> Plan:
    """A built-in drill's name, a file or a mapping of keys, made ready for one kind of lab.

    `overrides` works as `--set` does. With `lab`, that lab's fabric replaces the drill's.
    """
    document = _document(source)
    of_drill, of_fabric = _sort_overrides(overrides or {})
    for key, value in of_drill.items():
        document.set(key, value)
    drill = document.validate(Drill)
    if lab:
        _refuse_changing_the_lab(drill, bool(of_fabric) or "fabric" in of_drill, lab)
    elif drill.simulated_only and not sim and switch != "auto":
        raise BadInput(f"{drill.name} can only be simulated", "use --sim instead of --switch")
    sim = sim or drill.simulated_only
    kind = lab.switch_kind if lab else "sim" if sim else machine.choose_switch(switch)

    def scenario(name: str, changes: Overrides) -> Scenario:
        own = copy.deepcopy(document)
        drill_changes, fabric_changes = _sort_overrides(changes)
        for key, value in drill_changes.items():
            own.set(key, value)
        fabric = lab.fabric if lab else _fabric(own, [of_fabric, fabric_changes], kind)
        with own.locating():
            return _scenario(name or fabric.transport.kind, own.validate(Drill), fabric, seed, kind)

    base = scenario("", {})
    scenarios = []
    with document.locating():
        _check_runs(drill)
        for position, run in enumerate(drill.runs):
            at = ("runs", position, "set")
            try:
                scenarios.append(scenario(run.name, _beside(document.folder_of(at), run.set)))
            except BadInput as error:
                raise BadValue(at, str(error).removeprefix("--set ")) from None
        scenarios = scenarios or [base]
        judged = criteria.resolve(drill.checks, scenarios)
    settings = as_plain(drill) | {"fabric": plain_fabric(base.fabric)}
    return Plan(drill, seed, kind, tuple(scenarios), judged, document.folder, settings)


def plain_fabric(fabric: Fabric) -> dict[str, Any]:
    """A fabric's keys, with the user's files named relative to the current folder."""
    plain = as_plain(fabric)
    for key in _FILE_KEYS:
        section, _, name = key.rpartition(".")
        holder = plain[section] if section else plain
        if holder[name] and os.path.isabs(holder[name]):
            holder[name] = os.path.relpath(holder[name])
    return plain


def users_files(fabric: Fabric) -> list[Path]:
    """The policy, congestion control, hook and compiled program that a fabric takes from files."""
    references = fabric.transport.path_policy, fabric.transport.congestion_control, fabric.hook
    files = [Path(each.rpartition(":")[0]) for each in references if each and os.path.isabs(each)]
    return files + (sorted(Path(fabric.program).glob("compiled/*")) if fabric.program else [])


def _document(source: DrillSource) -> Document:
    if isinstance(source, Mapping):
        document, name = Document.of(source, "the drill"), "drill"
    else:
        known = {file.stem: file for file in sorted(BUILT_IN.glob("*.yaml"))}
        is_word = isinstance(source, str) and not {".", os.sep} & set(source)
        path = known.get(str(source).lower(), Path(source)) if is_word else Path(source)
        if is_word and not os.path.isfile(path):
            raise BadInput(f"{source!r} is neither a file nor a drill", suggest(str(source), known))
        document, name = Document.read(path), path.stem
        if path.parent == BUILT_IN:
            document.source, document.folder = f"drill {name}", Path.cwd()
    document.data["name"] = document.data.get("name") or name
    return document


def _sort_overrides(overrides: Overrides) -> tuple[dict[str, object], dict[str, object]]:
    """The keys of the drill, and those of its fabric, which may leave out `fabric.`."""
    of_drill, of_fabric = {}, {}
    for given, value in overrides.items():
        key = given.strip().lower()
        first, _, rest = key.partition(".")
        if first == "fabric" and rest:
            of_fabric[rest] = value
        elif first in _FABRIC_KEYS:
            of_fabric[key] = value
        elif first in _DRILL_KEYS:
            of_drill[key] = value
        else:
            raise BadInput(
                f"--set {given}: unknown key", suggest(first, _DRILL_KEYS + _FABRIC_KEYS)
            )
    return of_drill, of_fabric


def _flatten(changes: Overrides, prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in changes.items():
        if isinstance(value, Mapping) and value:
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _beside(folder: Path, changes: Overrides) -> dict[str, object]:
    """A run's changes as dotted keys, with the files that they name found beside the drill."""
    flat = dict(_flatten(changes))
    for key, value in flat.items():
        names_file = key.endswith("program") or "." in str(value)
        if value and names_file and key.removeprefix("fabric.") in (*_FILE_KEYS, "fabric"):
            flat[key] = str(folder / str(value))
    return flat


def _fabric(document: Document, layers: list[dict[str, object]], kind: str) -> Fabric:
    given = document.data.get("fabric") or "small"
    if isinstance(given, dict):
        own, at = document, ["fabric"]
    elif isinstance(given, str):
        beside = document.folder_of(("fabric",)) / given
        is_file = given.lower() not in PRESETS and os.path.exists(beside)
        try:
            own, at = fabric_document(Path(os.path.relpath(beside)) if is_file else given), []
        except BadInput as error:
            raise document.error(("fabric",), str(error)) from None
    else:
        raise document.error(("fabric",), "needs a preset, a file's name, or keys and values")
    for layer in layers:
        for key, value in layer.items():
            own.set(".".join([*at, key]), value)
    fabric = read_fabric(own, tuple(at))
    usual_rate = DEFAULT_BMV2_RATE if kind == "bmv2" else DEFAULT_RATE
    fabric = dataclasses.replace(fabric, link_rate=fabric.link_rate or usual_rate)
    algorithms(fabric)
    programs.check(fabric)
    return fabric if kind == "sim" else dataclasses.replace(fabric, link_delay=0.0)


def _scenario(name: str, drill: Drill, fabric: Fabric, seed: int, kind: str) -> Scenario:
    scenario = Scenario.of(name, drill, fabric, seed)
    for position, workload in enumerate(scenario.workloads):
        if workload.command and kind == "sim":
            key = ("traffic", position, "command")
            raise BadValue(key, "a simulated host cannot run programs", "run the drill live")
    if kind == "sim" and len(scenario.hosts) > MAX_HOSTS_IN_USE:
        limit = f"the limit of {MAX_HOSTS_IN_USE:,} simulated hosts"
        raise BadValue(("traffic",), f"goes over {limit}", "name fewer")
    return scenario


def _check_runs(drill: Drill) -> None:
    if len(drill.runs) > MAX_RUNS:
        raise BadValue(("runs",), f"is over the limit of {MAX_RUNS}", "use `mrclab sweep` for more")
    taken = {"", *criteria.REFERENCES}
    for position, run in enumerate(drill.runs):
        if run.name.lower() in taken:
            raise BadValue(("runs", position, "name"), f"{run.name!r} is taken", "choose another")
        taken.add(run.name.lower())
        for key in run.set:
            if key.split(".")[0] in _SHARED_BY_RUNS:
                raise BadValue(("runs", position, "set", key), "is shared by all runs", "remove it")


def _refuse_changing_the_lab(drill: Drill, overridden: bool, lab: Lab) -> None:
    remedy = "leave out --lab, and the drill starts a lab of its own"
    if drill.simulated_only and lab.switch_kind != "sim":
        raise BadInput(f"{drill.name} can only be simulated", remedy)
    if overridden:
        raise BadInput("the fabric of a running lab cannot be changed", remedy)
    for run in drill.runs:
        if any(key.split(".")[0] in ("fabric", *_FABRIC_KEYS) for key in run.set):
            raise BadInput(f"the run {run.name!r} needs a fabric of its own", remedy)
