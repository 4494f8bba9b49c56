"""Runs a drill over values and seeds, and goes on where it stopped."""

import itertools
import json
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mrclab.common import yaml_tree
from mrclab.common.errors import BadInput
from mrclab.drills.report import output
from mrclab.drills.spec.load import DrillSource, Overrides, load_drill
from mrclab.drills.spec.plan import Plan
from mrclab.drills.sweep import settings, store, table, workers
from mrclab.drills.sweep.dependencies import Dependencies, Survey
from mrclab.drills.sweep.history import History

MAX_POINTS = 5000
POINTS = "points"


@dataclass(frozen=True)
class Point:
    """One combination of the varied keys' `values`, on one seed."""

    values: dict[str, str]
    plan: Plan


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
    explain: Callable[[str, int], None] = lambda reason, runs: None,
) -> table.Sweep:
    """Run the points that `out` has no result for, or none that still holds.

    Before any is run, `explain` is given each reason for running some again, and their number.
    """
    folder, survey = Path(out), Survey()
    stored = [settings.as_stored(point.plan) for point in points]
    flat = [settings.flatten(each) for each in stored]
    keys = [store.fingerprint(each) for each in flat]
    plans = {key: point.plan for key, point in zip(keys, points, strict=True)}
    asked = dict(zip(keys, stored, strict=True))
    parts = {key: survey.parts(plan) for key, plan in plans.items()}
    execute = workers.choose(points[0].plan.simulated, processes, scheduler)
    with output.output_folder(folder / POINTS):
        history = History(
            folder / POINTS, dict(zip(keys, flat, strict=True)), points[0].values, survey
        )
        if not force:
            history.refuse_replacing(folder, table.points_in(folder))
        done = {key: found for key in plans if (found := history.done(key, parts[key]))}
        reused = len(done)
        waiting = {key: plan for key, plan in plans.items() if key not in done}
        rerun = Counter(filter(None, (history.why_again(key, parts[key]) for key in waiting)))
        for reason, runs in rerun.items():
            explain(reason, runs)
        progress(reused, len(plans))
        if waiting:
            with closing(execute(waiting)) as finished:
                for key, result, files in finished:
                    used = Dependencies(parts[key], files)
                    name = store.write(folder / POINTS, key, result, asked[key], used)
                    done[key] = name, table.without_series(result)
                    progress(len(done), len(plans))
        outcomes = [(point.values, *done[key]) for point, key in zip(points, keys, strict=True)]
        sweep = table.Sweep.of(outcomes, reused, dict(rerun))
        table.write_files(sweep, folder)
    return sweep


def _shown(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
