"""`link`, `switch`, `repair`, `deny` and `allow`."""

import os
import sys
from collections.abc import Mapping
from dataclasses import asdict, astuple
from typing import TYPE_CHECKING, Annotated

import typer

from mrclab.cli import common
from mrclab.cli.common import JsonOption, LabOption, example, say, styled
from mrclab.common.errors import BadInput
from mrclab.common.units import format_share, parse_share

if TYPE_CHECKING:
    from mrclab.lab import Link, Switch

link_app = typer.Typer(help="Cut, flap or degrade a link.")
switch_app = typer.Typer(help="Reboot, hang or inspect a switch.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="A leaf or a spine, like p0s1.")]
OneEnd = Annotated[str, typer.Argument(metavar="A", help="One end, or both as A-B.")]
OtherEnd = Annotated[str | None, typer.Argument(metavar="B", help="The other end.")]
Place = Annotated[str, typer.Argument(metavar="A", help="A switch, or one end of a link.")]


@link_app.command(epilog=example("link down p0l0 p0s1"))
def down(one: OneEnd, other: OtherEnd = None, lab: LabOption = None) -> None:
    """Cut a link. A host sees its own port go down; nobody is told of any other link."""
    link = common.attach(lab).link(one, other)
    link.down()
    say(f"{link.name} is down.")


@link_app.command(epilog=example("link up p0l0 p0s1"))
def up(one: OneEnd, other: OtherEnd = None, lab: LabOption = None) -> None:
    """Clear every fault of a link."""
    link = common.attach(lab).link(one, other)
    link.up()
    say(f"{link.name} is up.")


@link_app.command(epilog=example("link flap p0l0 p0s1 --count 5"))
def flap(
    one: OneEnd,
    other: OtherEnd = None,
    count: Annotated[int, typer.Option(metavar="N", help="How many times.")] = 1,
    downtime: Annotated[str, typer.Option(metavar="TIME", help="Down for this long.")] = "500ms",
    uptime: Annotated[str, typer.Option(metavar="TIME", help="Up in between.")] = "500ms",
    lab: LabOption = None,
) -> None:
    """Take a link down and up again."""
    link = common.attach(lab).link(one, other)
    with common.progress(f"flapping {link.name}"):
        link.flap(count, downtime, uptime)
    say(f"{link.name} flapped {common.count(count, 'time')}, and is up.")


@link_app.command(epilog=example("link loss p0l0 p0s1 20%"))
def loss(
    one: OneEnd,
    other: Annotated[str, typer.Argument(metavar="B", help="The other end.")],
    share: Annotated[str | None, typer.Argument(metavar="SHARE", help="Such as 20%.")] = None,
    one_way: Annotated[bool, typer.Option("--one-way", help="Only from A to B.")] = False,
    ev: Annotated[
        str | None, typer.Option("--ev", metavar="EV", help="Only frames with this EV, like p0s1.")
    ] = None,
    lab: LabOption = None,
) -> None:
    """Have a link lose frames at random."""
    from mrclab.lab.faults.kinds import on_ev

    if share is None and "-" not in one:
        raise BadInput(f"say how much is lost, like: mrclab link loss {one} {other} 20%")
    amount = parse_share(other if share is None else share)
    link = common.attach(lab).link(one, None if share is None else other)
    only = on_ev(link.loss(amount, one_way, ev=ev).ev)
    say(f"{link.name} loses {format_share(amount)} {'one' if one_way else 'each'} way{only}.")


@switch_app.command(epilog=example("switch reboot p0s1 --downtime 5s"))
def reboot(
    name: Name,
    downtime: Annotated[str, typer.Option(metavar="TIME", help="Off for this long.")] = "2s",
    lab: LabOption = None,
) -> None:
    """Power a switch off and on. Returns when it forwards again."""
    switch = common.attach(lab).switch(name)
    with common.progress(f"rebooting {switch.name}"):
        switch.reboot(downtime)
    say(f"{switch.name} has rebooted, and forwards again.")


@switch_app.command(epilog=example("switch stop p0s1"))
def stop(name: Name, lab: LabOption = None) -> None:
    """Power a switch off."""
    switch = common.attach(lab).switch(name)
    switch.stop()
    say(f"{switch.name} is stopped.")


@switch_app.command(epilog=example("switch start p0s1"))
def start(name: Name, lab: LabOption = None) -> None:
    """Boot a stopped switch, or end a hang. Returns when it forwards again."""
    switch = common.attach(lab).switch(name)
    switch.start()
    say(f"{switch.name} is forwarding.")


@switch_app.command(epilog=example("switch hang p0s1"))
def hang(name: Name, lab: LabOption = None) -> None:
    """Have a switch forward nothing, while its links stay up and P4Runtime answers."""
    switch = common.attach(lab).switch(name)
    switch.hang()
    say(f"{switch.name} hangs.")


def _fields(values: Mapping[str, int | tuple[int, int]]) -> str:
    def show(name: str, value: int) -> str:
        if name in ("source", "destination") and value < 2**48:  # an Ethernet address
            return value.to_bytes(6, "big").hex(":")
        return f"{value:#x}" if name in ("block", "usid") else str(value)

    return " ".join(
        f"{name}={show(name, value) if isinstance(value, int) else value}"
        for name, value in values.items()
    )


@switch_app.command(epilog=example("switch tables p0l0"))
def tables(name: Name, lab: LabOption = None, as_json: JsonOption = False) -> None:
    """Print a switch's entries and counters, as read over P4Runtime."""
    found = common.attach(lab).switch(name).tables()
    entries = [(counted.entry, counted.packets) for counted in found.entries]
    if as_json:
        flat = [asdict(entry) | {"packets": packets} for entry, packets in entries]
        return common.print_json(asdict(found) | {"entries": flat})
    for table in dict.fromkeys(entry.table for entry, _ in entries):
        rows = [
            [_fields(entry.match), f"{entry.action} {_fields(entry.params)}", packets]
            for entry, packets in entries
            if entry.table == table
        ]
        common.print_table([table, "action", "frames>"], sorted(rows))
        say()
    headers = ["port>", "towards", "received>", "sent>", "marked>", "trimmed>"]
    common.print_table(headers, map(astuple, found.ports))
    say()
    common.print_table(["dropped", "frames>"], found.dropped.items())


@switch_app.command(epilog=example("switch shell p0l0"))
def shell(name: Name, lab: LabOption = None) -> None:
    """Open p4runtime-shell on a switch."""
    from mrclab.lab.live.enter import python_command

    switch = common.attach(lab).switch(name)
    switch.tables()  # which says so, if the switch is off
    arguments = ["--grpc-addr", switch.p4runtime, "--device-id", str(switch.device_id)]
    os.execv(sys.executable, [*python_command("p4runtime_sh.shell"), *arguments])


@switch_app.command(epilog=example("switch trace p0l0 --count 3"))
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
        say("No frame came. Start some traffic, like: mrclab traffic start ring")
    for step in explanations:
        say(styled(f"{step.time:.6f} s  {step.packet}", "bold"))
        say(f"  in     from {step.arrived_from}, to {step.destination_before}")
        for lookup in step.lookups:
            say(f"  table  {lookup}")
        if step.sent_to:
            say(f"  out    port {step.port} to {step.sent_to}, as {step.destination_after}")
        style = common.GOOD if step.outcome == "forwarded" else common.DOUBTFUL
        say("        ", styled(step.outcome, style))


def repair(lab: LabOption = None) -> None:
    """Clear every injected fault."""
    running = common.attach(lab)
    with common.progress("repairing"):
        faults = running.repair()
    say(f"Cleared {common.count(len(faults), 'fault')}." if faults else "Nothing to repair.")
    common.warn(*running.status().warnings)


def _find(lab: str | None, one: str, other: str | None) -> "Link | Switch":
    running = common.attach(lab)
    return running.link(one, other) if other or "-" in one else running.switch(one)


def deny(one: Place, other: OtherEnd = None, lab: LabOption = None) -> None:
    """Drain a switch or a link: hosts keep data off it, while probes still cross it."""
    place = _find(lab, one, other)
    place.deny()
    say(f"{place.name} is denied.")


def allow(one: Place, other: OtherEnd = None, lab: LabOption = None) -> None:
    """Let hosts use a denied switch or link again."""
    place = _find(lab, one, other)
    place.allow()
    say(f"{place.name} is allowed.")
