"""`drill`, and the options that `sweep` shares with it."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mrclab.cli import common
from mrclab.cli.common import JsonOption, SetOption, SwitchOption, printable
from mrclab.cli.progress import meter
from mrclab.common.errors import BadInput

if TYPE_CHECKING:
    from mrclab.drills import Result
    from mrclab.drills.report.junit import Named

SimOption = Annotated[bool, typer.Option("--sim", help="Simulate it, in virtual time.")]
FabricOption = Annotated[
    str | None,
    typer.Option(metavar="FILE or PRESET", help="Use this fabric instead of the drill's own."),
]
JunitOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Write JUnit XML too, with a test case for each check."),
]
VERDICT_STYLES = {"passed": common.GOOD, "failed": common.BAD, "overloaded": common.DOUBTFUL}
_MARKS = {"passed": "pass", "failed": "FAIL", "overloaded": "void"}


def drill_overrides(fabric: str | None, assignments: list[str] | None) -> dict[str, object]:
    """What `--fabric` and `--set` change in a drill."""
    return ({} if fabric is None else {"fabric": fabric}) | common.overrides(assignments)


@contextmanager
def junit_output(
    path: Path | None, source: str, out: Path
) -> Iterator[Callable[[Iterable["Named"]], None]]:
    """What writes the results to `--junit`, if that was given. Enter it before the run."""
    from mrclab.drills.report import junit, output

    if path is None:
        yield lambda results: None
        return
    target, folder = Path(os.path.realpath(path)), Path(os.path.realpath(out))
    is_result = target.parent == folder and output.is_ours(target.name)
    if is_result or folder.is_relative_to(target) or target == Path(os.path.realpath(source)):
        cause = f"--junit {path} would replace the drill or its results"
        raise BadInput(cause, "name another file, like junit.xml")
    with junit.junit_file(path) as write:
        yield write


def drill(
    context: typer.Context,
    source: Annotated[
        str | None, typer.Argument(metavar="NAME or FILE", help="A built-in drill, or your own.")
    ] = None,
    list_drills: Annotated[bool, typer.Option("--list", help="List the built-in drills.")] = False,
    sim: SimOption = False,
    seed: Annotated[
        int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="For every random choice.")
    ] = 0,
    switch: SwitchOption = "auto",
    fabric: FabricOption = None,
    assignments: SetOption = None,
    capture: Annotated[bool, typer.Option("--capture", help="Write a pcapng too.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where results go. Default: a new folder in results/."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a result in --out.")] = False,
    lab: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Use this running lab, and leave it repaired."),
    ] = None,
    junit: JunitOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run traffic through a timeline of faults, and get a verdict and a report.

    Exit status: 0 passed, 1 failed, 2 bad input, 3 the machine could not keep up.
    """
    from mrclab.drills import load_drill, run_drill
    from mrclab.drills.report import output

    if list_drills:
        if junit:
            raise BadInput("--list runs nothing for --junit to hold", "give only one of them")
        return _list(as_json)
    if source is None:
        raise BadInput("name a drill or a file", "`mrclab drill --list` shows the built-in ones")
    lab = lab or context.find_root().params.get("lab")
    if [sim, switch != "auto", lab is not None].count(True) > 1:
        raise BadInput("--sim, --switch and --lab each say where to run", "give only one of them")
    changes = drill_overrides(fabric, assignments)
    with nullcontext() if lab is None else common.attach(lab) as running:
        plan = load_drill(source, changes, sim=sim, switch=switch, seed=seed, lab=running)
        out = out or output.default_folder(plan.drill.name)
        with junit_output(junit, source, out) as write_junit, meter("starting") as shown:
            result = run_drill(
                plan, out, capture=capture, force=force, lab=running, progress=shown.update
            )
            write_junit([(result.name, result)])
    if as_json:
        print(result.as_json())
    else:
        _show(result, out / output.REPORT)
    for warning in result.warnings:
        common.warn(warning)
    raise typer.Exit(result.exit_status)


def _list(as_json: bool) -> None:
    from mrclab.drills import built_in_drills

    drills = built_in_drills()
    if not as_json:
        return common.print_table(("drill", "shows"), ((n, d.summary) for n, d in drills.items()))
    common.print_json(
        [
            {"name": name, "summary": d.summary, "claim": d.claim, "live": not d.simulated_only}
            for name, d in drills.items()
        ]
    )


def _show(result: "Result", report: Path) -> None:
    rows = []
    for check in result.checks:
        mark = common.styled(_MARKS[check.verdict], VERDICT_STYLES[check.verdict])
        name = f"{check.run}: {check.name}" if len(result.runs) > 1 else check.name
        measured = f"{check.measured} ({check.remark})" if check.remark else check.measured
        rows.append((mark, *map(printable, (name, measured, check.limit))))
    common.print_table(("", "check", "measured", "limit"), rows)
    common.say(
        common.styled(f"\n{result.verdict.upper()}", f"bold {VERDICT_STYLES[result.verdict]}"),
        f"{printable(result.name)} on {common.SWITCH_NAMES[result.switch]}, seed {result.seed}:",
        result.headline,
    )
    common.say(f"Report: {printable(report)}")
