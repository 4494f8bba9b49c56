"""Turns a recording's samples into the series that charts are drawn from."""

from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import pairwise
from typing import TypeVar

from mrclab.drills.run.recording import Recording, Sample, interpolate
from mrclab.drills.series import Series
from mrclab.topo.fabric import Route

K = TypeVar("K")


def series(recording: Recording) -> Series:
    samples, scenario = recording.samples, recording.scenario
    # A live run's samples come late now and then, so they are read off at even steps.
    times = [sample.time for sample in samples]
    step = recording.end / (len(samples) - 1)
    marks = [step * position for position in range(len(samples))]

    def growth(
        totals: Callable[[Sample], Counter[K]], label: Callable[[K], str], wanted: list[str]
    ) -> dict[str, list[int]]:
        """For each wanted label, how much the totals with that label grew in each step."""
        columns: dict[str, list[int]] = defaultdict(lambda: [0] * len(samples))
        for position, sample in enumerate(samples):
            for key, amount in totals(sample).items():
                columns[label(key)][position] += amount
        even = {
            name: [round(interpolate(times, columns[name].__getitem__, mark)) for mark in marks]
            for name in wanted
        }
        return {name: [max(0, b - a) for a, b in pairwise(column)] for name, column in even.items()}

    def rates(columns: dict[str, list[int]]) -> dict[str, list[float]]:
        return {name: [round(8 * size / step) for size in sizes] for name, sizes in columns.items()}

    jobs = [job.name for job in scenario.jobs if job.spec]
    planes = [f"plane {plane}" for plane in range(scenario.fabric.planes)]
    by_job = growth(lambda sample: sample.flows, lambda flow: flow[0], jobs)
    if len(jobs) < len(scenario.jobs):
        by_job |= growth(lambda sample: sample.planes, lambda _: "all traffic", ["all traffic"])
    used = samples[-1].routes - samples[0].routes
    paths = [_path_name(r) for r in sorted(used, key=lambda r: (r.plane, r.spine is None, r.spine))]
    return Series(
        time=marks[1:],
        goodput=rates(by_job),
        planes=rates(growth(lambda sample: sample.planes, planes.__getitem__, planes)),
        paths=growth(lambda sample: sample.routes, _path_name, list(dict.fromkeys(paths))),
        packets=growth(lambda sample: sample.counts, str, ["trims", "resends"]),
    )


def _path_name(route: Route) -> str:
    return f"p{route.plane}" + ("" if route.spine is None else f"s{route.spine}")
