"""`doctor`."""

import typer

from mrclab.cli import common
from mrclab.cli.common import JsonOption
from mrclab.common.errors import MachineCannot


def doctor(as_json: JsonOption = False) -> None:
    """Check this machine, and say how to install what is missing."""
    from mrclab.lab.live import machine

    with common.progress("checking"):
        needs = machine.survey()
    ready = all(need.found for need in needs if need.required)
    kind = machine.choose_switch("auto")
    if as_json:
        common.print_json({"ready": ready, "switch": kind, "checks": needs})
    else:
        for need in needs:
            if need.found:
                common.say(common.styled("ok      ", common.GOOD), f"{need.name}: {need.found}")
            else:
                mark = ("missing ", common.BAD) if need.required else ("optional", common.DOUBTFUL)
                common.say(
                    common.styled(*mark), f"{need.name}, needed {need.purpose}; {need.remedy}"
                )
        if ready:
            common.say(f"\nLabs can run here, on {common.SWITCH_NAMES[kind]}.")
    if not ready:
        raise typer.Exit(MachineCannot.exit_status)
