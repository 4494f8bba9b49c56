"""How deep the switches' queues have been, from the histogram that the P4 program keeps."""

import math
from dataclasses import dataclass
from itertools import accumulate, zip_longest

from mrclab.controller.depths import DepthScale, Histogram
from mrclab.topo.names import Node

Port = tuple[Node, Node]
"""A switch, and the neighbour to which that port sends."""


def port_name(port: Port) -> str:
    """Like `p0l0>h0`."""
    return f"{port[0]}>{port[1]}"


@dataclass(frozen=True)
class QueueDepths:
    """The depths that frames have met, from `Lab.count_depths`.

    `later - earlier` holds just those between two readings. A frame counts in its own depth.

    >>> with Lab.start("small", sim=True) as lab:
    ...     earlier = lab.count_depths()
    ...     transfer = lab.write("h0", "h5", size=4096)
    ...     met = lab.count_depths() - earlier
    >>> max(map(met.depth, met.ports)) / lab.sizing.frame_bytes
    1.0
    """

    scale: DepthScale
    """What the rows of a histogram stand for."""
    ports: dict[Port, Histogram]
    """Those that have sent anything."""

    def __sub__(self, earlier: "QueueDepths") -> "QueueDepths":
        ports = {}
        for port, now in self.ports.items():
            if now != (before := earlier.ports.get(port, ())):
                # A count falls only if the switch crashed.
                met = tuple(a - b if a > b else 0 for a, b in zip_longest(now, before, fillvalue=0))
                if any(met):
                    ports[port] = met
        return QueueDepths(self.scale, ports)

    def row(self, port: Port, percentile: float = 100) -> int:
        """The lowest row of a port's histogram that this share of its frames did not go above."""
        counts = self.ports[port]
        rank = max(1, math.ceil(round(sum(counts) * percentile / 100, 6)))
        return next(row for row, frames in enumerate(accumulate(counts)) if frames >= rank)

    def depth(self, port: Port, percentile: float = 100) -> float:
        """That row's depth, in bytes. By default, the deepest that the queue got."""
        return self.scale.depth(self.row(port, percentile))
