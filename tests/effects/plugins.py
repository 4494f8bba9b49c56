"""Plug-ins with parameters of every sort. Each object tells the test what it was given."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from mrclab.common.fields import Duration, Size
from mrclab.lab import CongestionControl, Entry

if TYPE_CHECKING:
    from mrclab.lab import Pipe


class Typed(CongestionControl):
    def __init__(
        self,
        pipe: Pipe,
        packets: int,
        *,
        share: Annotated[float, Field(le=1)] = 1.0,
        Kmin: Size = 0,
        wait: Duration = 0.0,
        mode: Literal["fast", "slow"] = "fast",
        label: str = "",
        steps: tuple[int, ...] = (),
        limit: int | None = 5,
        opaque: CongestionControl | None = None,
    ):
        super().__init__(pipe)
        self.window = packets * pipe.packet_size
        self.given = packets, share, Kmin, wait, mode, label, steps, limit


class Untyped(CongestionControl):
    def __init__(self, pipe, gain=1, beta=0.5, on=True, label="", other=None, **rest):
        super().__init__(pipe)
        self.given = gain, beta, on, label, other, rest


def entries(boot, dscps: tuple[int, ...] = (0, 1)):
    return [Entry("traffic_class", {"dscp": dscp}, "trimmable") for dscp in dscps]
