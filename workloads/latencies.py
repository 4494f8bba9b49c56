"""How long each write of a stream took, kept in bounded memory."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction

from mrclab.common.errors import BadInput

MAX_GROUPS = 4096
_PICOSECONDS = 1e12
_ALL_BITS = 80

_Group = tuple[int, int, int]
"""A number of writes, and the least and the most that they took, in picoseconds."""


@dataclass
class Latencies:
    """The time from posting to completion, of every write.

    Each time is kept to the picosecond until there are over 4,096 different ones. From then on,
    close ones share a group, of which the count and both ends stay exact.

    >>> latencies = Latencies(posted=5)
    >>> for seconds in 0.25, 0.5, 0.25, 2.0:
    ...     latencies.add(seconds)
    >>> latencies.completed, latencies.percentile(50), latencies.percentile(100)
    (4, (0.5, 0.5), (inf, inf))
    """

    posted: int = 0
    """How many writes have been."""
    completed: int = 0
    """Of those, the ones that have a time."""
    _groups: dict[int, _Group] = field(default_factory=dict, repr=False)
    _bits: int = field(default=_ALL_BITS, repr=False)  # the leading ones that a group's times share

    def add(self, seconds: float) -> None:
        """Note that one write has completed."""
        time = round(seconds * _PICOSECONDS)
        self.completed += 1
        self._put((1, time, time))
        while len(self._groups) > MAX_GROUPS:
            groups, self._groups = self._groups, {}
            self._bits -= 1
            for group in groups.values():
                self._put(group)

    def _put(self, group: _Group) -> None:
        count, least, most = group
        dropped = max(0, least.bit_length() - self._bits)
        key = least >> dropped << dropped
        if known := self._groups.get(key):
            group = known[0] + count, min(known[1], least), max(known[2], most)
        self._groups[key] = group

    def copy(self) -> "Latencies":
        """One that later writes do not change."""
        return replace(self, _groups=self._groups.copy())

    @classmethod
    def merged(cls, parts: Iterable["Latencies"]) -> "Latencies":
        """Those of several senders as one, as fine as the coarsest of them."""
        parts = list(parts)
        bits = min((part._bits for part in parts), default=_ALL_BITS)
        whole = cls(_bits=bits)
        for part in parts:
            whole.posted += part.posted
            whole.completed += part.completed
            for group in part._groups.values():
                whole._put(group)
        return whole

    def percentile(self, percent: float | Fraction) -> tuple[float, float]:
        """Two times, in seconds, between which lies that of the write at this rank.

        They are equal unless that write is inside a group, which the slowest never is. A write
        that has not completed ranks last, and takes for ever.
        """
        if not 0 < percent <= 100:
            raise BadInput(f"{percent} is not a percentile", "give a number above 0 and up to 100")
        if not self.posted:
            raise BadInput("no write has been timed", "give a stream a message_size, and run it")
        rank = math.ceil(Fraction(str(percent)) * self.posted / 100)
        for _, (count, least, most) in sorted(self._groups.items()):
            if rank <= count:
                low, high = most if rank == count else least, least if rank == 1 else most
                return low / _PICOSECONDS, high / _PICOSECONDS
            rank -= count
        return math.inf, math.inf
