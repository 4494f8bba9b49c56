"""The pictures of a report, as inline SVG."""

import io
import math
import re
import warnings
from collections.abc import Callable, Sequence
from statistics import median_high
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from mrclab.common.units import format_duration
from mrclab.drills.result import RunResult, format_value
from mrclab.topo.drawing import FAULT_COLOUR, PLANE_COLOURS

COLOURS = ("#2563eb", "#d97706", "#0d9488", "#9333ea", "#64748b", "#4d7c0f", "#db2777", "#0891b2")
_WIDTH = 10.4
"""In inches, as are the heights."""
MAX_PATHS = 24
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # a $ in a user's name is a dollar
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Helvetica", "Arial"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#cbd5e1",
    "axes.axisbelow": True,
    "grid.color": "#e8edf3",
    "xtick.color": "#475569",
    "ytick.color": "#475569",
    "legend.frameon": False,
    "legend.borderaxespad": 0,
    "legend.handlelength": 1.2,
    "legend.columnspacing": 1.2,
    "image.aspect": "auto",
    "image.interpolation": "none",
}

Legend = list[tuple[Artist, str]]
Drawing = Callable[[Axes], Legend]
"""Draws a chart, and returns its legend."""


def svg(draw: Drawing, height: float = 2.5) -> str:
    """Every chart has the same margins, so that their time axes line up on the page."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
        figure = Figure(figsize=(_WIDTH, height))
        axes = figure.add_axes((0.085, 0.42 / height, 0.89, 1 - 0.78 / height))
        if legend := draw(axes):
            handles, labels = zip(*legend[:16], strict=True)
            shown = [label if len(label) <= 28 else f"{label[:27]}…" for label in labels]
            axes.legend(handles, shown, loc="lower left", bbox_to_anchor=(0, 1), ncols=9)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata={"Date": None})
    drawn = text.getvalue()
    return re.sub(r"(?s)<metadata>.*?</metadata>", "", drawn[drawn.index("<svg") :])


def colour(position: int) -> str:
    """Of a chart's first line, its second, and so on."""
    return COLOURS[position % len(COLOURS)]


def value_axis(axes: Axes, unit: str) -> None:
    """Start the y axis at zero, and label it in a check's unit."""
    axes.set_ylim(0, max(axes.get_ylim()[1] * 1.05, 1 if unit in ("count", "rate") else 0))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=unit == "count"))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: format_value(value, unit)))
    axes.grid(axis="y")


def _time_axis(axes: Axes, runs: Sequence[RunResult], shade: bool = True) -> Legend:
    """Faults are shaded; those that overlap or that runs share, only once."""
    end = max(run.seconds for run in runs)
    axes.set_xlim(0, end)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: format_duration(value)))
    spans: list[list[float]] = []
    for start, stop in sorted((f.start, f.end or end) for run in runs for f in run.faults):
        if spans and start <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], stop)
        else:
            spans.append([start, stop])
    for start, stop in spans:
        if shade:
            axes.axvspan(start, stop, color=FAULT_COLOUR, alpha=0.09, linewidth=0, zorder=0)
        axes.axvspan(start, stop, 0.975, 1, color=FAULT_COLOUR, linewidth=0, zorder=3)
    label = "fault" if all(run.faults for run in runs) else "fault, in some runs"
    return [(Patch(color=FAULT_COLOUR, alpha=0.35, linewidth=0), label)] if spans else []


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

    def draw(axes: Axes) -> Legend:
        legend: Legend = []
        for run in runs:
            for name, values in run.series.goodput.items():
                times, color = run.series.time, _job_colour(runs, run, name)
                if len(runs) == 1:
                    axes.plot(times, values, color=color, linewidth=0.7, alpha=0.25)
                (line,) = axes.plot(times, _smoothed(run, values), color=color, linewidth=1.8)
                legend.append((line, _label(runs, run, name)))
        value_axis(axes, "rate")
        return legend + _time_axis(axes, runs)

    return svg(draw, 2.9)


def step_times(runs: Sequence[RunResult]) -> str:
    """Empty if no job completed a step."""

    def draw(axes: Axes) -> Legend:
        legend: Legend = []
        for run in runs:
            for job in run.jobs:
                if job.step_times:
                    color = _job_colour(runs, run, job.name)
                    (line,) = axes.plot(job.step_ends, job.step_times, "o-", ms=4, color=color)
                    legend.append((line, _label(runs, run, job.name)))
        value_axis(axes, "time")
        return legend + _time_axis(axes, runs)

    return svg(draw, 2.3) if any(job.step_times for run in runs for job in run.jobs) else ""


def planes(run: RunResult) -> str:
    """Goodput, stacked by plane."""

    def draw(axes: Axes) -> Legend:
        columns = run.series.planes
        layers = [_smoothed(run, values) for values in columns.values()]
        areas = axes.stackplot(run.series.time, layers, colors=PLANE_COLOURS, alpha=0.8, lw=0)
        value_axis(axes, "rate")
        return [*zip(areas, columns, strict=True), *_time_axis(axes, [run])]

    return svg(draw, 2.2)


def _shown_paths(run: RunResult) -> list[str]:
    """Of too many to tell apart: those with a fault, and an even choice of the others."""
    names = list(run.series.paths)
    faulty = {node for fault in run.faults for node in fault.target.split("-")}
    others = names[:: math.ceil(len(names) / MAX_PATHS) or 1]
    shown = list(dict.fromkeys([*filter(faulty.__contains__, names), *others]))[:MAX_PATHS]
    return [name for name in names if name in shown]


def paths(run: RunResult) -> str:
    """A heat map of the data packets on each path. Empty if none was sent."""
    columns = {name: _smoothed(run, run.series.paths[name]) for name in _shown_paths(run)}

    def draw(axes: Axes) -> Legend:
        extent = (0, run.seconds, len(columns) - 0.5, -0.5)
        shades = matplotlib.colormaps["Blues"]
        busiest = max(max(values) for values in columns.values())
        axes.imshow(list(columns.values()), cmap=shades, vmin=0, vmax=busiest, extent=extent)
        axes.set_yticks(range(len(columns)), list(columns))
        axes.set_ylim(len(columns) - 0.5, -0.5 - 0.04 * len(columns))
        axes.tick_params(axis="y", length=0)
        scale: Legend = [
            (Patch(facecolor=shades(0.0), edgecolor="#cbd5e1"), "idle"),
            (Patch(color=shades(1.0)), f"{busiest:.3g} packets a sample"),
        ]
        return scale + _time_axis(axes, [run], shade=False)

    return svg(draw, 1.3 + 0.14 * len(columns)) if columns else ""


def losses(run: RunResult) -> str:
    """Packets resent and trimmed."""

    def draw(axes: Axes) -> Legend:
        edges, packets = [0.0, *run.series.time], run.series.packets
        resends = axes.stairs(packets["resends"], edges, fill=True, color=colour(1), alpha=0.7)
        trims = axes.stairs(packets["trims"], edges, color=colour(3), linewidth=1.2)
        value_axis(axes, "count")
        return [(resends, "resent"), (trims, "trimmed"), *_time_axis(axes, [run])]

    return svg(draw, 1.9)
