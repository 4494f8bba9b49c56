"""The pictures of a report, as inline SVG. `pages.render` draws them, in `charts.mplstyle`."""

import io
import math
import re
from collections.abc import Sequence
from statistics import median_high

import matplotlib
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from mrclab.common.units import format_duration
from mrclab.drills.result import RunResult, format_value
from mrclab.topo.drawing import FAULT_COLOUR, PLANE_COLOURS

COLOURS = ("#2563eb", "#d97706", "#0d9488", "#9333ea", "#64748b", "#4d7c0f", "#db2777", "#0891b2")
MAX_PATHS = 24
MAX_LABELS = 16


class Chart:
    """Every chart has the same width and margins, so that their time axes line up on the page."""

    def __init__(self, height: float) -> None:
        self._figure = Figure(figsize=(10.4, height))  # in inches
        self.axes = self._figure.add_axes((0.085, 0.42 / height, 0.89, 1 - 0.78 / height))
        self.legend: list[tuple[Artist, str]] = []

    def value_axis(self, unit: str) -> None:
        """Start the y axis at zero, and label it in a check's unit."""
        axes = self.axes
        axes.set_ylim(0, max(axes.get_ylim()[1] * 1.05, 1 if unit in ("count", "rate") else 0))
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=unit == "count"))
        axes.yaxis.set_major_formatter(lambda value, _: format_value(value, unit))
        axes.grid(axis="y")

    def over_time(self, runs: Sequence[RunResult], unit: str | None) -> str:
        """The finished chart, on a time axis that marks the faults.

        Those that overlap or that runs share are marked once. A heat map has no `unit`, and is
        not shaded.
        """
        if unit:
            self.value_axis(unit)
        axes, end = self.axes, max(run.seconds for run in runs)
        axes.set_xlim(0, end)
        axes.xaxis.set_major_formatter(lambda value, _: format_duration(value))
        spans: list[list[float]] = []
        for start, stop in sorted((f.start, f.end or end) for run in runs for f in run.faults):
            if spans and start <= spans[-1][1]:
                spans[-1][1] = max(spans[-1][1], stop)
            else:
                spans.append([start, stop])
        for start, stop in spans:
            if unit:
                axes.axvspan(start, stop, color=FAULT_COLOUR, alpha=0.09, linewidth=0, zorder=0)
            axes.axvspan(start, stop, 0.975, 1, color=FAULT_COLOUR, linewidth=0, zorder=3)
        if spans:
            label = "fault" if all(run.faults for run in runs) else "fault, in some runs"
            self.legend.append((Patch(color=FAULT_COLOUR, alpha=0.35, linewidth=0), label))
        return self.svg()

    def svg(self) -> str:
        """The finished chart, with its legend above it."""
        if self.legend:
            handles, labels = zip(*self.legend[:MAX_LABELS], strict=True)
            shown = [label if len(label) <= 28 else f"{label[:27]}…" for label in labels]
            self.axes.legend(handles, shown, bbox_to_anchor=(0, 1), ncols=9)
        text = io.StringIO()
        self._figure.savefig(text, format="svg", metadata={"Date": None})
        drawn = text.getvalue()
        return re.sub(r"(?s)<metadata>.*?</metadata>", "", drawn[drawn.index("<svg") :])


def colour(position: int) -> str:
    """Of a chart's first line, its second, and so on."""
    return COLOURS[position % len(COLOURS)]


def _label(runs: Sequence[RunResult], run: RunResult, name: str) -> str:
    if len(runs) == 1:
        return name
    return run.name if len(run.series.goodput) == 1 else f"{run.name}: {name}"


def _job_colour(runs: Sequence[RunResult], run: RunResult, name: str) -> str:
    """A job has one colour in all charts."""
    lines = [(each.name, job) for each in runs for job in each.series.goodput]
    return colour(lines.index((run.name, name)))


def _smoothed(run: RunResult, values: Sequence[float]) -> list[float]:
    """The mean over the last few samples, or over the last step of a job that sends in bursts."""
    steps = [time for job in run.jobs for time in job.step_times]
    width = round(len(values) * median_high(steps) / run.seconds) if steps else 3
    width = max(1, min(width, len(values) // 6))
    recent = (values[max(0, end - width) : end] for end in range(1, len(values) + 1))
    return [sum(each) / len(each) for each in recent]


def goodput(runs: Sequence[RunResult]) -> str:
    """A line for each job of each run."""
    chart = Chart(2.9)
    for run in runs:
        for name, values in run.series.goodput.items():
            times, color = run.series.time, _job_colour(runs, run, name)
            if len(runs) == 1:
                chart.axes.plot(times, values, color=color, linewidth=0.7, alpha=0.25)
            (line,) = chart.axes.plot(times, _smoothed(run, values), color=color, linewidth=1.8)
            chart.legend.append((line, _label(runs, run, name)))
    return chart.over_time(runs, "rate")


def step_times(runs: Sequence[RunResult]) -> str:
    """Empty if no job completed a step."""
    chart = Chart(2.3)
    for run in runs:
        for job in run.jobs:
            if job.step_times:
                color = _job_colour(runs, run, job.name)
                (line,) = chart.axes.plot(job.step_ends, job.step_times, "o-", ms=4, color=color)
                chart.legend.append((line, _label(runs, run, job.name)))
    return chart.over_time(runs, "time") if chart.legend else ""


def planes(run: RunResult) -> str:
    """Goodput, stacked by plane."""
    chart = Chart(2.2)
    layers = [_smoothed(run, values) for values in run.series.planes.values()]
    areas = chart.axes.stackplot(run.series.time, layers, colors=PLANE_COLOURS, alpha=0.8, lw=0)
    chart.legend += zip(areas, run.series.planes, strict=True)
    return chart.over_time([run], "rate")


def _shown_paths(run: RunResult) -> list[str]:
    """Of too many to tell apart: those with a fault, and an even choice of the others."""
    names = list(run.series.paths)
    faulty = {node for fault in run.faults for node in fault.target.split("-")}
    others = names[:: math.ceil(len(names) / MAX_PATHS) or 1]
    shown = list(dict.fromkeys([*filter(faulty.__contains__, names), *others]))[:MAX_PATHS]
    return [name for name in names if name in shown]


def paths(run: RunResult) -> str:
    """A heat map of the data packets on each path. Empty if none was sent."""
    rows = {name: _smoothed(run, run.series.paths[name]) for name in _shown_paths(run)}
    if not rows:
        return ""
    chart, shades = Chart(1.3 + 0.14 * len(rows)), matplotlib.colormaps["Blues"]
    extent = (0, run.seconds, len(rows) - 0.5, -0.5)
    busiest = max(max(values) for values in rows.values())
    chart.axes.imshow(list(rows.values()), cmap=shades, vmin=0, vmax=busiest, extent=extent)
    chart.axes.set_yticks(range(len(rows)), list(rows))
    chart.axes.set_ylim(len(rows) - 0.5, -0.5 - 0.04 * len(rows))
    chart.axes.tick_params(axis="y", length=0)
    chart.legend.append((Patch(facecolor=shades(0.0), edgecolor="#cbd5e1"), "idle"))
    chart.legend.append((Patch(color=shades(1.0)), f"{busiest:.3g} packets a sample"))
    return chart.over_time([run], unit=None)


def losses(run: RunResult) -> str:
    """Packets resent and trimmed."""
    chart, edges, packets = Chart(1.9), [0.0, *run.series.time], run.series.packets
    resends = chart.axes.stairs(packets["resends"], edges, fill=True, color=colour(1), alpha=0.7)
    trims = chart.axes.stairs(packets["trims"], edges, color=colour(3), linewidth=1.2)
    chart.legend += (resends, "resent"), (trims, "trimmed")
    return chart.over_time([run], "count")
