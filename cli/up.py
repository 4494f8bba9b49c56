"""`up`, `down` and `list`."""

from typing import Annotated

import typer

from mrclab.cli import common
from mrclab.cli.common import JsonOption, LabOption, SetOption, SwitchOption


def up(
    fabric: Annotated[
        str, typer.Argument(metavar="FILE or PRESET", help="Presets: tiny, small, wide.")
    ] = "small",
    switch: SwitchOption = "auto",
    assignments: SetOption = None,
    lab: LabOption = None,
    as_json: JsonOption = False,
) -> None:
    """Bring a fabric up. It stays up until `mrclab down`."""
    from mrclab.lab import Lab

    overrides = common.overrides(assignments)
    with (
        common.progress("starting") as show,
        Lab.start(
            fabric, overrides, switch=switch, name=lab, detach=True, progress=show
        ) as running,
    ):
        status = running.status()
    if as_json:
        return common.print_json(status)
    common.say(
        f"The lab {status.name} is up on {common.SWITCH_NAMES[status.switch]}: "
        f"{common.describe(running.fabric)}."
    )
    for warning in status.warnings:
        common.warn(warning)


def down(lab: LabOption = None) -> None:
    """End a lab, and remove everything that it made."""
    from mrclab.lab.live.backend import end_lab
    from mrclab.lab.live.folder import LabFolder

    folder = LabFolder(lab)
    with common.progress("ending the lab"):
        was_up = end_lab(folder)
    common.say(
        f"The lab {folder.name} is down." if was_up else f"No lab named {folder.name} is up."
    )


def list_labs(as_json: JsonOption = False) -> None:
    """List your labs that are up."""
    from mrclab.common.errors import MrclabError
    from mrclab.lab.live.folder import running_labs

    labs = []
    for folder in running_labs():
        entry: dict[str, object] = {"name": folder.name, "pid": folder.first_process()}
        try:
            with common.attach(folder.name) as lab:
                entry |= {"switch": lab.switch_kind, "fabric": common.describe(lab.fabric)}
        except MrclabError:
            entry |= {"switch": None, "fabric": "it does not answer"}
        labs.append(entry)
    if as_json:
        common.print_json(labs)
    elif labs:
        common.print_table(["lab", "pid>", "switch", "fabric"], (list(e.values()) for e in labs))
    else:
        common.say("No lab is up. `mrclab up` starts one.")
