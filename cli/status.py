"""`status`."""

import dataclasses
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from mrclab.cli import common
from mrclab.cli.common import JsonOption, LabOption

if TYPE_CHECKING:
    from rich.text import Text

    from mrclab.lab import Event, Lab


def status(
    events: Annotated[
        bool, typer.Option("--events", help="Follow the timeline of faults, boots and paths.")
    ] = False,
    follow: Annotated[bool, typer.Option(help="With --events: go on until Ctrl-C.")] = True,
    lab: LabOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a lab's hosts, switches and faults."""
    with common.attach(lab) as running:
        if events:
            _print_events(running, follow, as_json)
        elif as_json:
            from mrclab.common.units import exact_rate

            shape = ("planes", "leaves", "spines", "hosts_per_leaf", "mtu")
            fabric = {key: getattr(running.fabric, key) for key in shape}
            fabric["link_rate"] = exact_rate(running.fabric.link_rate or 0)
            traffic = [job.name for job in running.detached_jobs()]
            report = dataclasses.asdict(running.status())
            common.print_json(report | {"fabric": fabric, "traffic": traffic})
        else:
            _print_summary(running)


def _print_summary(lab: "Lab") -> None:
    from mrclab.common.units import format_duration

    state = lab.status()
    common.say(
        f"The lab {state.name} has been up for {format_duration(round(state.uptime))} on "
        f"{common.SWITCH_NAMES[state.switch]} (pid {state.pid})."
    )
    hosts = Counter(host.state for host in state.hosts)
    switches = Counter(switch.state for switch in state.switches)
    rows = {
        "fabric": [common.describe(lab.fabric)],
        "hosts": [", ".join(f"{number} {word}" for word, number in hosts.items())],
        "switches": [", ".join(f"{number} {word}" for word, number in switches.items())]
        + [
            f"{switch.name} is {switch.state}: {common.count(switch.boots, 'boot')}, "
            f"{common.count(switch.installs, 'install')}"
            for switch in state.switches
            if switch.state != "running" or switch.boots > 1
        ],
        "injected": [str(fault) for fault in state.injected] or ["no faults"],
        "denied": state.denied,
        "traffic": [job.name for job in lab.detached_jobs()],
    }
    for label, lines in rows.items():
        for position, line in enumerate(lines):
            style = common.BAD if label == "injected" and state.injected else ""
            heading = common.styled(f"{'' if position else label:9}", "bold")
            common.say(heading, common.styled(line, style))
    for warning in state.warnings:
        common.warn(warning)


def event_line(event: "Event") -> "Text":
    line = common.styled(f"{event.time:9.3f} s  ", "")
    line.append(f"{event.kind:8}", common.STATE_STYLES.get(event.kind))
    reporter = "" if event.node in event.text.split()[:4] else f"{event.node}: "
    return line.append(reporter + event.text.removeprefix(f"{event.kind} "))


def _print_events(lab: "Lab", follow: bool, as_json: bool) -> None:
    cursors: dict[str, int] = {}
    try:
        while True:
            for event in lab.events(cursors):
                if as_json:
                    common.print_json(event, indent=None)
                else:
                    common.say(event_line(event))
            if not follow:
                return
            lab.sleep(0.2)
    except KeyboardInterrupt:
        return
