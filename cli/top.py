"""`top`."""

from contextlib import suppress
from typing import Annotated

import typer

from mrclab.cli import common
from mrclab.cli.common import LabOption


def top(
    interval: Annotated[str, typer.Option(metavar="TIME", help="Between updates.")] = "1s",
    once: Annotated[bool, typer.Option("--once", help="Print one view, as in a pipe.")] = False,
    lab: LabOption = None,
) -> None:
    """Watch goodput, paths and events live. Ctrl-C leaves."""
    from rich.live import Live

    from mrclab.cli.top_view import TopView

    console = common.console()
    with common.attach(lab) as running, suppress(KeyboardInterrupt):
        pause = max(running.seconds(interval), 0.1)
        view = TopView(running)
        if once or not console.is_terminal:
            running.sleep(pause)
            return console.print(view.next(min(console.width, 80), height=60))
        with Live(console=console, screen=True, auto_refresh=False) as live:
            running.sleep(0.2)
            while True:
                live.update(view.next(*console.size), refresh=True)
                running.sleep(pause)
