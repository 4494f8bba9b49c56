"""`mrclab plan`."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mrclab.cli.common import JsonOption, count, print_json, print_table, say
from mrclab.common.errors import BadInput

if TYPE_CHECKING:
    from mrclab.topo.planner import Design, Proposal


def plan(
    radix: Annotated[
        int | None, typer.Option(metavar="PORTS", help="Ports of a switch, at --speed.")
    ] = None,
    planes: Annotated[int, typer.Option(metavar="N", help="Ports of a host, one a plane.")] = 8,
    speed: Annotated[
        str | None, typer.Option(metavar="RATE", help="Of one port. Default: 100Gbit.")
    ] = None,
    hosts: Annotated[
        int | None, typer.Option(metavar="N", help="Plan for so many, not for the most that fit.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the fabric file.")
    ] = None,
    svg: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw a small fabric.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Size a fabric from its switches or its hosts, beside a single plane of the same chips."""
    from mrclab.common.units import parse_rate
    from mrclab.topo.drawing import fabric_svg
    from mrclab.topo.planner import plan_fabric

    if radix is None and hosts is None:
        raise BadInput("say what to plan from: --radix 512, --hosts 1000, or both")
    result = plan_fabric(radix, planes, None if speed is None else parse_rate(speed), hosts)
    if output and svg and output.resolve() == svg.resolve():
        raise BadInput(f"{svg} is named for both the fabric and its picture", "name two files")
    files = {output: result.fabric_file()} if output else {}
    files |= {svg: fabric_svg(result.fabric)} if svg else {}
    _write(files, force)
    if as_json:
        shape = {key: getattr(result.fabric, key) for key in ("leaves", "spines", "hosts_per_leaf")}
        print_json(
            dataclasses.asdict(result.design) | shape | {"single_plane": result.single_plane}
        )
        return
    _show(result)
    for path in files:
        say(f"Wrote {path}")


def _write(files: dict[Path, str], force: bool) -> None:
    from mrclab.common.files import write_together

    for path in files:
        if path.is_file() and not force:
            raise BadInput(f"{path} exists", "name another file, or replace it with --force")
    write_together({path: text.encode() for path, text in files.items()})


def _show(result: "Proposal") -> None:
    from mrclab.common.units import format_rate, format_share

    fabric, design = result.fabric, result.design
    say(
        f"{count(design.hosts, 'host')} at {format_rate(design.planes * design.port_speed)}. "
        f"A plane has {count(fabric.leaves, 'leaf', 'leaves')} and "
        f"{count(fabric.spines, 'spine')}, with {count(fabric.hosts_per_leaf, 'host')} a leaf.\n"
    )
    rows: dict[str, Callable[[Design], str]] = {
        "Ports of a switch": lambda d: f"{d.radix} x {format_rate(d.port_speed)}",
        "Tiers": lambda d: str(d.tiers),
        "Switches": lambda d: f"{d.switches:,}",
        "Links": lambda d: f"{d.links:,}",
        "Paths between far hosts": lambda d: f"{d.paths:,}",
        "Switches on such a path": lambda d: str(d.longest_path),
        "A host loses, with one link": lambda d: format_share(d.lost_with_host_link),
        "A leaf loses, with one uplink": lambda d: (
            "-" if d.lost_with_uplink is None else format_share(d.lost_with_uplink)
        ),
    }
    designs = [design]
    if result.single_plane and design.planes > 1:
        designs.append(result.single_plane)
    print_table(
        ["", *(f"{count(each.planes, 'plane')}>" for each in designs)],
        [[label, *map(cell, designs)] for label, cell in rows.items()],
    )
    if result.single_plane is None:
        say("\nAs a single plane, these switches would have too few ports to join the hosts.")
