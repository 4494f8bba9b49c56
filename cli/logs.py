"""`logs`."""

import sys
from typing import Annotated

import typer

from mrclab.cli import common
from mrclab.cli.common import LabOption


def logs(
    node: Annotated[
        str | None, typer.Argument(metavar="NODE", help="Default: the lab's own log.")
    ] = None,
    lab: LabOption = None,
) -> None:
    """Print the log of a host's agent, of a switch, or of the lab."""
    from mrclab.lab.live.folder import EMBEDDED_LOG, LabFolder

    with common.attach(lab) as running:
        found = running.fabric.node(node) if node else None
        shared = found and not found.is_host and running.switch_kind == "embedded"
        owner = EMBEDDED_LOG if shared else found or "lab"
        text = LabFolder(running.name).log(owner).read_bytes()
    sys.stdout.buffer.write(text)
    if not text:
        print(f"The log of {found or 'the lab'} is empty.", file=sys.stderr)
