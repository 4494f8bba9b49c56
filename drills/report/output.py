"""The folder of a drill's results, which appears whole or not at all."""

import csv
import io
import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryFile

from mrclab.common.errors import BadInput, MachineCannot
from mrclab.common.files import needed_folder, refusal, scratch_folder, whole_file
from mrclab.common.interrupts import uninterrupted
from mrclab.drills.result import Result

RESULTS, REPORT = "results.json", "report.html"
_OURS = re.compile(
    r"results\.json|report\.html|(series|steps|checks|flows)\.csv|capture(-\d+-.*)?\.pcapng"
)

Table = Iterator[Sequence[object]]
"""The rows of a CSV file, the header first."""


def is_ours(name: str) -> bool:
    """Whether a drill or a sweep may write a file of this name to its folder."""
    return bool(_OURS.fullmatch(name) or re.fullmatch(r"sweep\.(json|html|csv)|points", name))


def slug(name: str) -> str:
    """A user's name as part of a file's name."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-") or "drill"


def default_folder(name: str) -> Path:
    """One that does not exist yet, like results/link-flap-20260131-120000."""
    stem = f"{slug(name)}-{datetime.now():%Y%m%d-%H%M%S}"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(Path("results", each) for each in names if not os.path.lexists(f"results/{each}"))


def capture_name(position: int, run: str) -> str:
    """Of the pcapng of a drill's run."""
    return f"capture-{position + 1}-{slug(run)}.pcapng" if position else "capture.pcapng"


@contextmanager
def output_folder(folder: Path) -> Iterator[None]:
    """A `needed_folder` that is refused at once, and not after the run, if it is read-only."""
    with ExitStack() as stack:
        try:
            stack.enter_context(needed_folder(folder))
            TemporaryFile(dir=folder).close()
        except OSError as error:
            raise refusal(f"cannot write to {folder}", error, "choose another --out") from None
        yield


@contextmanager
def result_folder(folder: Path, force: bool) -> Iterator[Path]:
    """Yields a draft folder, whose files move into `folder` if the block ends well."""
    with output_folder(folder):
        _earlier_files(folder, force)
        with scratch_folder(folder, ".mrclab-") as draft:
            yield draft
            # results.json goes first and comes last, so that it never stands beside others' files.
            with uninterrupted():
                for old in sorted(_earlier_files(folder, force), key=lambda p: p.name != RESULTS):
                    old.unlink()
                for new in sorted(draft.iterdir(), key=lambda path: path.name == RESULTS):
                    new.replace(folder / new.name)


def _earlier_files(folder: Path, force: bool) -> list[Path]:
    found = sorted(path for path in folder.iterdir() if _OURS.fullmatch(path.name))
    if found and not force:
        cause = f"{folder} holds an earlier result ({found[-1].name})"
        raise BadInput(cause, "choose another --out, or replace it with --force")
    return found


def write_text(path: Path, text: str) -> None:
    """Write a whole file, or none."""
    try:
        with whole_file(path) as stream:
            stream.write(text.encode(errors="replace"))
    except OSError as error:
        cause = f"cannot write {path.name}: {error.strerror}"
        raise MachineCannot(cause, "make room, or choose another --out") from None


def write_csv(path: Path, table: Table) -> None:
    """Like `write_text`."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_cells, table))
    write_text(path, text.getvalue())


def _as_cells(row: Sequence[object]) -> list[object]:
    """A spreadsheet would run text that begins like a formula, unless an apostrophe precedes it."""
    return [
        f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) else cell
        for cell in row
    ]


def write_files(result: Result, folder: Path) -> None:
    """The tables, the report and `results.json`."""
    from mrclab.drills.report.pages import render_report  # matplotlib takes a second to load

    write_csv(folder / "series.csv", _series(result))
    write_csv(folder / "steps.csv", _steps(result))
    write_csv(folder / "checks.csv", _checks(result))
    write_csv(folder / "flows.csv", _flows(result))
    write_text(folder / REPORT, render_report(result))
    write_text(folder / RESULTS, result.as_json() + "\n")


def _checks(result: Result) -> Table:
    columns = (
        "run",
        "name",
        "check",
        "passed",
        "value",
        "unit",
        "min",
        "max",
        "of",
        "error",
        "verdict",
    )
    yield "drill", *columns
    for check in result.checks:
        yield result.name, *(getattr(check, column) for column in columns)


def _series(result: Result) -> Table:
    yield "drill", "run", "series", "of", "time_s", "value"
    for run in result.runs:
        series = run.series
        kinds: list[tuple[str, Mapping[str, Sequence[float | None]]]] = [
            ("goodput_bps", series.goodput),
            ("plane_goodput_bps", series.planes),
            ("path_packets", series.paths),
            ("packets", series.packets),
            ("window_bytes", series.windows),
            ("rtt_s", series.rtts),
            ("queue_bytes", series.queues),
            *((f"metric:{name}", levels) for name, levels in series.metrics.items()),
        ]
        for kind, columns in kinds:
            for name, values in columns.items():
                for time, value in zip(series.time, values, strict=True):
                    if value is not None:
                        yield result.name, run.name, kind, name, f"{time:.9g}", value


def _steps(result: Result) -> Table:
    yield "drill", "run", "job", "step", "end_s", "time_s"
    for run in result.runs:
        for job in run.jobs:
            for step, (end, time) in enumerate(zip(job.step_ends, job.step_times, strict=True), 1):
                yield result.name, run.name, job.name, step, f"{end:.9g}", f"{time:.9g}"


def _flows(result: Result) -> Table:
    columns = "job", "source", "destination", "bytes", "start", "end"
    yield "run", *columns
    for run in result.runs:
        for flow in run.flows:
            yield run.name, *(getattr(flow, column) for column in columns)
