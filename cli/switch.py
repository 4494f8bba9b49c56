"""`switch`."""

import os
import sys
from collections.abc import Mapping
from typing import Annotated

import typer

from mrclab.cli import common
from mrclab.cli.common import JsonOption, LabOption, example

app = typer.Typer(help="Reboot, hang or inspect a switch.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="A leaf or a spine, like p0s1.")]


@app.command(epilog=example("switch reboot p0s1 --downtime 5s"))
def reboot(
    name: Name,
    downtime: Annotated[str, typer.Option(metavar="TIME", help="Off for this long.")] = "2s",
    lab: LabOption = None,
) -> None:
    """Power a switch off and on. Returns when it forwards again."""
    with common.attach(lab) as running:
        switch = running.switch(name)
        with common.progress(f"rebooting {switch.name}"):
            switch.reboot(downtime)
    common.say(f"{switch.name} has rebooted, and forwards again.")


@app.command(epilog=example("switch stop p0s1"))
def stop(name: Name, lab: LabOption = None) -> None:
    """Power a switch off."""
    with common.attach(lab) as running:
        switch = running.switch(name)
        switch.stop()
    common.say(f"{switch.name} is stopped.")


@app.command(epilog=example("switch start p0s1"))
def start(name: Name, lab: LabOption = None) -> None:
    """Boot a stopped switch, or end a hang. Returns when it forwards again."""
    with common.attach(lab) as running:
        switch = running.switch(name)
        switch.start()
    common.say(f"{switch.name} is forwarding.")


@app.command(epilog=example("switch hang p0s1"))
def hang(name: Name, lab: LabOption = None) -> None:
    """Have a switch forward nothing, while its links stay up and P4Runtime answers."""
    with common.attach(lab) as running:
        switch = running.switch(name)
        switch.hang()
    common.say(f"{switch.name} hangs.")


def _fields(values: Mapping[str, int | tuple[int, int]]) -> str:
    def show(name: str, value: int) -> str:
        if name in ("source", "destination") and value < 2**48:
            return value.to_bytes(6, "big").hex(":")
        return f"{value:#x}" if name in ("block", "usid") else str(value)

    return " ".join(
        f"{name}={show(name, value) if isinstance(value, int) else value}"
        for name, value in values.items()
    )


@app.command(epilog=example("switch tables p0l0"))
def tables(name: Name, lab: LabOption = None, as_json: JsonOption = False) -> None:
    """Print a switch's entries and counters, as read over P4Runtime."""
    from dataclasses import asdict, astuple

    with common.attach(lab) as running:
        found = running.switch(name).tables()
    if as_json:
        entries = [asdict(item.entry) | {"packets": item.packets} for item in found.entries]
        return common.print_json(asdict(found) | {"entries": entries})
    for table in dict.fromkeys(item.entry.table for item in found.entries):
        rows = [
            [
                _fields(item.entry.match),
                f"{item.entry.action} {_fields(item.entry.params)}",
                item.packets,
            ]
            for item in found.entries
            if item.entry.table == table
        ]
        common.print_table([table, "action", "frames>"], sorted(rows))
        common.say()
    headers = ["port>", "towards", "received>", "sent>", "marked>", "trimmed>"]
    common.print_table(headers, map(astuple, found.ports))
    common.say()
    common.print_table(["dropped", "frames>"], found.dropped.items())


@app.command(epilog=example("switch shell p0l0"))
def shell(name: Name, lab: LabOption = None) -> None:
    """Open p4runtime-shell on a switch."""
    from mrclab.lab.live.enter import python_command

    with common.attach(lab) as running:
        switch = running.switch(name)
        switch.tables()  # which says so, if the switch is off
        arguments = ["--grpc-addr", switch.p4runtime, "--device-id", str(switch.device_id)]
    os.execv(sys.executable, [*python_command("p4runtime_sh.shell"), *arguments])


@app.command(epilog=example("switch trace p0l0 --count 3"))
def trace(
    name: Name,
    count: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="Frames.")] = 5,
    duration: Annotated[str, typer.Option(metavar="TIME", help="Wait at most this long.")] = "2s",
    lab: LabOption = None,
    as_json: JsonOption = False,
) -> None:
    """Explain what a switch does with the next few frames."""
    with common.attach(lab) as running, common.progress(f"waiting for frames at {name}"):
        explanations = running.trace(name, count, duration)
    if as_json:
        return common.print_json(explanations)
    if not explanations:
        common.say("No frame came. Start some traffic, like: mrclab traffic start ring")
    for step in explanations:
        common.say(common.styled(f"{step.time:.6f} s  {step.packet}", "bold"))
        common.say(f"  in     from {step.arrived_from}, to {step.destination_before}")
        for lookup in step.lookups:
            common.say(f"  table  {lookup}")
        if step.sent_to:
            common.say(f"  out    port {step.port} to {step.sent_to}, as {step.destination_after}")
        style = common.GOOD if step.outcome == "forwarded" else common.DOUBTFUL
        common.say("        ", common.styled(step.outcome, style))
