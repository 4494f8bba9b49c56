"""EVs as users name them: by number, or by the path that one takes, like `p0s1`."""

import re

from mrclab.common.errors import BadInput
from mrclab.topo import names
from mrclab.topo.fabric import Fabric
from mrclab.topo.names import Link

_NUMBER = re.compile(r"\d{1,10}|0x[0-9a-f]{1,8}", re.ASCII)
_PATH = re.compile(r"p(\d{1,4}|\*)(?:s(\d{1,4}|\*))?", re.ASCII)
_REMEDY = "name its spine like p0s1, its plane within a leaf like p0, or give its number"


def ev_name(ev: int) -> str:
    """Like `p0s1` for the EV over that spine, or `p0` for the one that stays within a leaf."""
    plane, spine = names.entropy_path(ev)
    return f"p{plane}" if spine is None else f"p{plane}s{spine}"


def read_evs(fabric: Fabric, name: str | int) -> list[int]:
    """Those that a name stands for, in which a * is any number. Raises `BadInput` if none."""
    text = str(name).strip().lower()
    found = []
    if _NUMBER.fullmatch(text):
        found = [int(text, 16 if text.startswith("0x") else 10)]
    elif path := _PATH.fullmatch(text):
        planes = range(fabric.planes) if path[1] == "*" else [int(path[1])]
        spines = range(fabric.spines) if path[2] == "*" else [int(path[2]) if path[2] else None]
        found = [names.entropy(plane, spine) for plane in planes for spine in spines]
    if not (found and all(_exists(fabric, ev) for ev in found)):
        raise BadInput(f"{name!r} is no EV of this fabric", _REMEDY)
    return found


def ev_across(fabric: Fabric, link: Link, name: str | int) -> int:
    """The one EV of that name whose frames can cross the link."""
    crossing = [ev for ev in read_evs(fabric, name) if _may_cross(link, ev)]
    if not crossing:
        raise BadInput(f"no frame with the EV {name} crosses {link}", "name one of its plane's")
    if len(crossing) > 1:
        raise BadInput(f"{name} stands for {len(crossing)} EVs on {link}", "name one")
    return crossing[0]


def _exists(fabric: Fabric, ev: int) -> bool:
    plane, spine = names.entropy_path(ev)
    return 0 <= plane < fabric.planes and (spine is None or 0 <= spine < fabric.spines)


def _may_cross(link: Link, ev: int) -> bool:
    plane, spine = names.entropy_path(ev)
    return plane == link.upper.plane and (link.lower.is_host or spine == link.upper.number)
