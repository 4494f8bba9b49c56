"""`compile`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mrclab.cli import common


def compile_p4(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="DIR", help="From `mrclab new p4`. Default: mrclab's own program."),
    ] = None,
) -> None:
    """Compile a P4 program with p4c."""
    from mrclab.p4 import program

    folder = folder or program.BUILT_IN
    with common.progress(f"compiling {folder}"):
        warnings = program.compile_program(folder)
    if warnings:
        print(warnings, file=sys.stderr)
    common.say(f"Compiled into {folder / 'compiled'}.")
