"""The histogram of queue depths that `p4/depth.p4` keeps: its scale, and how to read it."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from mrclab.p4.program import CompiledProgram
from mrclab.topo.fabric import Fabric
from mrclab.topo.forwarding import Entry
from mrclab.topo.sizing import Sizing

TABLE, COUNTER = "depth_scale", "depths"
ROWS, FINE_ROWS, CELLS_IN_A_ROW = 128, 96, 512
_GAP = 2
"""A queue deepens by a frame at a time, so nothing lies above this many empty rows."""

Histogram = tuple[int, ...]
"""The frames that joined one port's queue, by the row of the depth that they made.

The empty rows at its end may be left out.
"""


def keeps_depths(program: CompiledProgram) -> bool:
    """A user's program need not."""
    return all(f'alias: "{name}"' in program.p4info for name in (TABLE, COUNTER))


@dataclass(frozen=True)
class DepthScale:
    """What the rows of a fabric's histograms stand for."""

    frame_bytes: int
    step: int
    """The frames in a fine row: one, unless the data queue would not fit those rows."""
    coarse: int
    """Each row above those is 2 to this power steps."""

    @classmethod
    def of(cls, fabric: Fabric) -> "DepthScale":
        sizing = Sizing.of(fabric)
        step = math.ceil(sizing.queue_bytes / sizing.frame_bytes / (FINE_ROWS - 1))
        room = (sizing.queue_bytes + sizing.control_bytes) / sizing.frame_bytes
        above = max(0, math.ceil(room / step) - FINE_ROWS)
        return cls(sizing.frame_bytes, step, (above // (ROWS - FINE_ROWS)).bit_length())

    def width(self, row: int) -> int:
        """The bytes that a row spans."""
        return self.step * self.frame_bytes << (self.coarse if row >= FINE_ROWS else 0)

    def depth(self, row: int) -> float:
        """The bytes at the middle of a row."""
        step = self.width(0)
        if row < FINE_ROWS:
            return row * step
        return (FINE_ROWS - 0.5) * step + (row - FINE_ROWS + 0.5) * self.width(row)

    def entries(self, others: Iterable[Entry]) -> list[Entry]:
        """One for each port whose queue these entries configure."""
        return [self._entry(queue) for queue in others if queue.table == "port_queue"]

    def _entry(self, queue: Entry) -> Entry:
        per_step = 2**96 // (self.width(0) * queue.params["byte_time"])
        params = {"per_step": per_step, "coarse": self.coarse}
        return Entry(TABLE, queue.match, "count_depth", params)


def read_histograms(
    ports: Sequence[int], read_cells: Callable[[list[int]], Mapping[int, int]]
) -> dict[int, Histogram]:
    """By port, in few calls. `read_cells` gives those of some cells that are not zero."""
    found: dict[int, list[int]] = {port: [] for port in ports}
    rows, deeper = range(5), list(ports)
    while deeper and rows:
        cells = read_cells([row * CELLS_IN_A_ROW + port for port in deeper for row in rows])
        for port in deeper:
            found[port] += [cells.get(row * CELLS_IN_A_ROW + port, 0) for row in rows]
        deeper = [port for port in deeper if any(found[port][-_GAP:])]
        rows = range(rows.stop, min(rows.stop + 16, ROWS))
    return {port: tuple(counts) for port, counts in found.items() if any(counts)}


def read_rows(last_port: int, read_run: Callable[[int, int], list[int]]) -> dict[int, Histogram]:
    """The same, where calls are cheap. `read_run` takes a first cell and a number of cells."""
    rows: list[list[int]] = []
    empty = 0
    while len(rows) < ROWS and empty < _GAP:
        rows.append(read_run(len(rows) * CELLS_IN_A_ROW, last_port + 1))
        empty = 0 if any(rows[-1]) else empty + 1
    columns = zip(*rows[: len(rows) - empty], strict=True)
    return {port: counts for port, counts in enumerate(columns) if any(counts)}


def summed(one: Histogram, other: Histogram) -> Histogram:
    return tuple(map(sum, zip_longest(one, other, fillvalue=0)))
