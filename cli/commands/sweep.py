"""`sweep`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mrclab.cli import common
from mrclab.cli.commands.drill import (
    VERDICT_STYLES,
    FabricOption,
    JunitOption,
    SimOption,
    drill_overrides,
    junit_output,
)
from mrclab.cli.common import JsonOption, SetOption, SwitchOption, printable
from mrclab.cli.progress import meter
from mrclab.common.errors import BadInput

if TYPE_CHECKING:
    from mrclab.drills.report.junit import Named
    from mrclab.drills.sweep.table import Sweep


def sweep(
    source: Annotated[
        str, typer.Argument(metavar="NAME or FILE", help="A built-in drill, or your own.")
    ],
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B,C", help="Try each of these values. May be repeated."),
    ] = None,
    seeds: Annotated[
        int, typer.Option(min=1, max=10**6, metavar="N", help="Run each on the seeds 0 to N-1.")
    ] = 3,
    sim: SimOption = False,
    switch: SwitchOption = "auto",
    fabric: FabricOption = None,
    assignments: SetOption = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where results go. Default: results/sweep-NAME."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace the table of another sweep in --out.")
    ] = False,
    processes: Annotated[
        int | None,
        typer.Option(
            min=1, max=1024, metavar="N", help="Simulations at once. Default: one a core."
        ),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Simulate on this Dask cluster.")
    ] = None,
    junit: JunitOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a drill over values and seeds, into one table and plot.

    Run the same command again to go on where it stopped.
    A run is done again if any code that it used has changed. Exit status: that of the worst run.
    """
    from mrclab.drills.report import output
    from mrclab.drills.sweep.points import parse_variations, plan_sweep, run_sweep

    if sim and switch != "auto":
        raise BadInput("--sim and --switch each say where to run", "give only one of them")
    with meter("checking every combination") as shown:
        variations, changes = parse_variations(vary or []), drill_overrides(fabric, assignments)
        points = plan_sweep(source, variations, range(seeds), changes, sim=sim, switch=switch)
        folder = out or Path("results", f"sweep-{output.slug(points[0].plan.drill.name)}")
        with junit_output(junit, source, folder) as write_junit:
            result = run_sweep(
                points,
                folder,
                processes=processes,
                scheduler=scheduler,
                force=force,
                progress=lambda done, total: shown.update(
                    f"{done} of {total} runs done", done / total
                ),
                explain=_explain,
            )
            write_junit(_each_result(result, folder))
    if as_json:
        common.print_json(result)
    else:
        _show(result)
        common.say(f"Report: {printable(folder / 'sweep.html')}")
    raise typer.Exit(result.exit_status)


def _each_result(sweep: "Sweep", folder: Path) -> Iterator["Named"]:
    from mrclab.drills import Result
    from mrclab.drills.sweep.points import POINTS

    for row in sweep.rows:
        for point in row.points:
            result = Result.read(folder / POINTS / f"{point}.json")
            values = [f"{key}={value}" for key, value in row.values.items()]
            yield f"{result.name} [{', '.join([*values, f'seed={result.seed}'])}]", result


def _explain(reason: str, runs: int) -> None:
    line = f"Doing {common.count(runs, 'run')} again: {printable(reason)}."
    common.console(stderr=True).print(common.styled(line, ""), soft_wrap=True)


def _show(result: "Sweep") -> None:
    rows = []
    for row in result.rows:
        verdict = common.styled(row.tally, VERDICT_STYLES[row.verdict])
        for position, figure in enumerate(row.figures or [None]):
            start = ("", "") if position else (printable(row.label), verdict)
            cells = (printable(figure.name), figure.mean_text, figure.range_text) if figure else ()
            rows.append((*start, *cells))
    common.print_table(
        (printable(", ".join(result.keys)), "runs", "figure", "mean>", "range"), rows
    )
    if result.reused:
        common.say(f"\n{common.count(result.reused, 'run was', 'runs were')} done already.")
