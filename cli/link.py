"""`link`."""

from typing import Annotated

import typer

from mrclab.cli import common
from mrclab.cli.common import LabOption, example

app = typer.Typer(help="Cut, flap or degrade a link.")

OneEnd = Annotated[str, typer.Argument(metavar="A", help="One end, or both as A-B.")]
OtherEnd = Annotated[str | None, typer.Argument(metavar="B", help="The other end.")]


@app.command(epilog=example("link down p0l0 p0s1"))
def down(one: OneEnd, other: OtherEnd = None, lab: LabOption = None) -> None:
    """Cut a link. A host sees its own port go down; nobody is told of any other link."""
    with common.attach(lab) as running:
        link = running.link(one, other)
        link.down()
    common.say(f"{link.name} is down.")


@app.command(epilog=example("link up p0l0 p0s1"))
def up(one: OneEnd, other: OtherEnd = None, lab: LabOption = None) -> None:
    """Clear every fault of a link."""
    with common.attach(lab) as running:
        link = running.link(one, other)
        link.up()
    common.say(f"{link.name} is up.")


@app.command(epilog=example("link flap p0l0 p0s1 --count 5"))
def flap(
    one: OneEnd,
    other: OtherEnd = None,
    count: Annotated[int, typer.Option(metavar="N", help="How many times.")] = 1,
    downtime: Annotated[str, typer.Option(metavar="TIME", help="Down for this long.")] = "500ms",
    uptime: Annotated[str, typer.Option(metavar="TIME", help="Up in between.")] = "500ms",
    lab: LabOption = None,
) -> None:
    """Take a link down and up again."""
    with common.attach(lab) as running:
        link = running.link(one, other)
        with common.progress(f"flapping {link.name}"):
            link.flap(count, downtime, uptime)
    common.say(f"{link.name} flapped {common.count(count, 'time')}, and is up.")


@app.command(epilog=example("link loss p0l0 p0s1 20%"))
def loss(
    one: OneEnd,
    other: Annotated[str, typer.Argument(metavar="B", help="The other end.")],
    share: Annotated[str | None, typer.Argument(metavar="SHARE", help="Such as 20%.")] = None,
    one_way: Annotated[bool, typer.Option("--one-way", help="Only from A to B.")] = False,
    lab: LabOption = None,
) -> None:
    """Have a link lose frames at random."""
    from mrclab.common.errors import BadInput
    from mrclab.common.units import format_share, parse_share

    if share is None and "-" not in one:
        raise BadInput(f"say how much is lost, like: mrclab link loss {one} {other} 20%")
    amount = parse_share(other if share is None else share)
    with common.attach(lab) as running:
        link = running.link(one, None if share is None else other)
        link.loss(amount, one_way)
    common.say(f"{link.name} loses {format_share(amount)} {'one' if one_way else 'each'} way.")
