"""`deny` and `allow`."""

from typing import TYPE_CHECKING, Annotated

import typer

from mrclab.cli import common
from mrclab.cli.common import LabOption

if TYPE_CHECKING:
    from mrclab.lab import Lab, Link, Switch

Place = Annotated[str, typer.Argument(metavar="A", help="A switch, or one end of a link.")]
OtherEnd = Annotated[str | None, typer.Argument(metavar="B", help="The link's other end.")]


def _find(lab: "Lab", one: str, other: str | None) -> "Link | Switch":
    return lab.link(one, other) if other or "-" in one else lab.switch(one)


def deny(one: Place, other: OtherEnd = None, lab: LabOption = None) -> None:
    """Drain a switch or a link: hosts keep data off it, while probes still cross it."""
    with common.attach(lab) as running:
        place = _find(running, one, other)
        place.deny()
    common.say(f"{place.name} is denied.")


def allow(one: Place, other: OtherEnd = None, lab: LabOption = None) -> None:
    """Let hosts use a denied switch or link again."""
    with common.attach(lab) as running:
        place = _find(running, one, other)
        place.allow()
    common.say(f"{place.name} is allowed.")
