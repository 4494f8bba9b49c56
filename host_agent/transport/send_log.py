"""An exact record of when data went down each path, kept only while somebody asks for it."""

from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple


class Loss(NamedTuple):
    """A transmission that had no answer: neither an acknowledgement nor a NACK."""

    peer: int
    ev: int
    sent_at: float
    resent_at: float
    """`NEVER` if its QP failed, or was closed, first."""


def no_times() -> "array[float]":
    return array("d")


@dataclass
class SendLog:
    sent: dict[tuple[int, int], "array[float]"] = field(
        default_factory=lambda: defaultdict(no_times)
    )
    """The time of each data packet, by peer and EV."""
    losses: list[Loss] = field(default_factory=list)
