"""Arguments of the API that may be numbers, or text as in a file."""

import math

from mrclab.common import units
from mrclab.common.errors import BadInput
from mrclab.topo.fabric import Fabric
from mrclab.topo.sizing import Sizing

Time = float | str | units.Span
"""Seconds, or text such as `200ms`, `300 frames` or `20 rtt`."""

MAX_TRANSFER = 2**50


def seconds(time: Time, fabric: Fabric) -> float:
    span = units.parse_span(time) if isinstance(time, str) else time
    value = Sizing.of(fabric).seconds(span) if isinstance(span, units.Span) else span
    if not 0 <= value < math.inf:
        raise BadInput(f"{time!r} is not a time", "give zero or more seconds")
    return value


def size(amount: int | str) -> int:
    value = units.parse_size(amount) if isinstance(amount, str) else amount
    if not 0 <= value <= MAX_TRANSFER:
        raise BadInput(f"the size {amount!r} is out of range", "choose from 0 to 1024TiB")
    return value


def share(amount: float | str) -> float:
    value = units.parse_share(amount) if isinstance(amount, str) else amount
    if not 0 <= value <= 1:
        raise BadInput(f"{amount!r} is not a share", "give a number from 0 to 1, or text like 20%")
    return value
