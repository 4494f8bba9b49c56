"""`capture`."""

import math
import os
import sys
from contextlib import ExitStack, suppress
from typing import Annotated, BinaryIO, cast

import typer

from mrclab.cli import common
from mrclab.cli.common import LabOption
from mrclab.common.errors import BadInput


def capture(
    places: Annotated[
        list[str] | None, typer.Argument(metavar="NODE or A-B", help="Default: every link.")
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("-w", "--write", metavar="FILE", help="A pcapng file; - is standard output."),
    ] = None,
    wireshark: Annotated[bool, typer.Option("--wireshark", help="Watch it live.")] = False,
    duration: Annotated[
        str | None, typer.Option(metavar="TIME", help="Like 5s. Default: until Ctrl-C.")
    ] = None,
    lab: LabOption = None,
) -> None:
    """Capture nodes or links into one pcapng, with the lab's faults as comments."""
    if (output is None) != wireshark:
        raise BadInput("give either -w FILE or --wireshark")
    if output == "-" and sys.stdout.isatty():
        raise BadInput("-w - writes binary data", "pipe it, like: | wireshark -k -i -")
    with common.attach(lab) as running, ExitStack() as stack:
        for place in places or ():
            running.fabric.links_of(place)
        length = math.inf if duration is None else running.seconds(duration)
        target = (
            _open_window() if output is None else sys.stdout.buffer if output == "-" else output
        )
        try:
            recording = stack.enter_context(running.capture(target, *places or ()))
            print("Capturing." + " Ctrl-C ends it." * (duration is None), file=sys.stderr)
            end = running.now + length
            with common.progress("capturing") as show, suppress(KeyboardInterrupt):
                while running.now < end and not recording.cut_short:
                    running.sleep_until(min(end, running.now + 0.2))
                    show(common.count(recording.frames, "frame"))
            stack.close()
        except BrokenPipeError:  # the reader has seen enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            stack.__exit__(*sys.exc_info())
            return
    print(f"{common.count(recording.frames, 'frame')}, {recording.missed} missed.", file=sys.stderr)
    if recording.cut_short:
        common.warn(recording.cut_short)
    if recording.missed:
        common.warn("the capture could not keep up; capture fewer links, or lower link_rate")


def _open_window() -> BinaryIO:
    from mrclab.wireshark.install import open_live

    return cast(BinaryIO, open_live().stdin)
