"""What can be read from a switch, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass

from mrclab.topo.forwarding import Entry

CounterCells = Mapping[str, Mapping[int, int]]
"""Frames, by a counter's name and index. Cells at zero are left out."""


@dataclass(frozen=True)
class CountedEntry:
    """An `entry` that a switch holds, and the `packets` that have matched it."""

    entry: Entry
    packets: int
