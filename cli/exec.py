"""`exec`."""

import os
from typing import Annotated

import typer

from mrclab.cli import common
from mrclab.cli.common import LabOption


def run_on_node(
    node: Annotated[str, typer.Argument(metavar="NODE", help="A host, or a switch.")],
    command: Annotated[list[str], typer.Argument(metavar="COMMAND", help="Put -- before it.")],
    lab: LabOption = None,
) -> None:
    """Run a command on a node's network, with your files, streams and its exit status."""
    with common.attach(lab) as running:
        arguments = running.command(node, command)
    os.execv(arguments[0], arguments)
