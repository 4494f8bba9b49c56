"""Runs a drill over values and seeds, and goes on where it stopped."""

import hashlib
import itertools
import json
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mrclab.common import yaml_tree
from mrclab.common.errors import BadInput
from mrclab.drills.judge.summary import versions
from mrclab.drills.report import output
from mrclab.drills.result import Result
from mrclab.drills.spec.load import DrillSource, Overrides, load_drill, users_files
from mrclab.drills.spec.plan import Plan
from mrclab.drills.sweep import table, workers

MAX_POINTS = 5000
POINTS = "points"


@dataclass(frozen=True)
class Point:
    """One combination of the varied keys' `values`, on one seed."""

    values: dict[str, str]
    plan: Plan

    @property
    def fingerprint(self) -> str:
        """It changes with anything that could change the result, the user's own code included."""
        plan, release = self.plan, versions()
        facts = [plan.settings, plan.seed, plan.switch, release["mrclab"], release["p4_sources"]]
        digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
        for scenario in plan.scenarios:
            digest.update(repr(scenario.fabric).encode())
            for file in users_files(scenario.fabric):
                digest.update(file.read_bytes())
        return digest.hexdigest()[:16]


def parse_variations(flags: Sequence[str]) -> dict[str, list[Any]]:
    """The keys and values of `--vary KEY=A,B,C` flags. A value may be a YAML list or mapping."""
    variations: dict[str, list[Any]] = {}
    for flag in flags:
        key, _, text = flag.partition("=")
        key = key.strip().lower()
        if "[" in text or "{" in text:
            values = yaml_tree.parse(f"[{text}]", f"--vary {key}")[0]
        else:
            values = [value.strip() for value in text.split(",")]
        if not key or "" in values:
            raise BadInput(f"--vary {flag!r} needs the form KEY=A,B,C, like planes=2,4,8")
        if variations.setdefault(key, values) is not values:
            raise BadInput(f"--vary {key} is given twice", "list all its values in one")
    return variations


def plan_sweep(
    source: DrillSource,
    variations: Mapping[str, Sequence[object]],
    seeds: Sequence[int],
    overrides: Overrides | None = None,
    *,
    sim: bool = False,
    switch: str = "auto",
) -> list[Point]:
    """Every combination, each of them checked before any is run."""
    count = len(seeds) * math.prod(map(len, variations.values()))
    if not 0 < count <= MAX_POINTS:
        raise BadInput(f"a sweep has from 1 to {MAX_POINTS:,} runs, not {count:,}", "vary less")
    shown = {key: {_shown(v): v for v in values} for key, values in variations.items()}
    points = []
    for combination in itertools.product(*shown.values()):
        values = dict(zip(shown, combination, strict=True))
        changes = {**(overrides or {}), **{key: shown[key][text] for key, text in values.items()}}
        for seed in seeds:
            plan = load_drill(source, changes, sim=sim, switch=switch, seed=seed)
            points.append(Point(values, plan))
    return points


def run_sweep(
    points: Sequence[Point],
    out: Path | str,
    *,
    processes: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> table.Sweep:
    """Run the points that `out` has no result for. Those that were overloaded are run again."""
    folder = Path(out)
    keys = [point.fingerprint for point in points]
    plans = dict(zip(keys, (point.plan for point in points), strict=True))
    execute = workers.choose(points[0].plan.simulated, processes, scheduler)
    with output.output_folder(folder / POINTS):
        if not force:
            table.refuse_replacing_another(folder, set(keys))
        files = {key: folder / POINTS / f"{key}.json" for key in plans}
        results = {key: found for key in plans if (found := _earlier(files[key]))}
        reused = len(results)
        progress(reused, len(plans))
        if waiting := {key: plan for key, plan in plans.items() if key not in results}:
            with closing(execute(waiting)) as finished:
                for key, result in finished:
                    output.write_text(files[key], result.as_json() + "\n")
                    results[key] = table.without_series(result)
                    progress(len(results), len(plans))
        outcomes = [(p.values, key, results[key]) for p, key in zip(points, keys, strict=True)]
        sweep = table.Sweep.of(outcomes, reused)
        table.write_files(sweep, folder)
    return sweep


def _shown(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _earlier(file: Path) -> Result | None:
    try:
        result = Result.read(file)
    except BadInput:
        return None
    return None if result.verdict == "overloaded" else table.without_series(result)
