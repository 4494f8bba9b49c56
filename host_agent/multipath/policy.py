"""The interface of path choice, and the built-in policies."""

from collections.abc import Sequence
from random import Random

from mrclab.host_agent.multipath.path import Path


class PathPolicy:
    """Picks the path of each data packet to one peer. Left as it is, it is the built-in `random`.

    Name your own in a fabric file, as `transport.path_policy: mine.py:LeastUsed`.

    >>> class LeastUsed(PathPolicy):
    ...     def choose(self, plane, paths):
    ...         return min(paths, key=lambda path: path.packets_sent)
    """

    def __init__(self, rng: Random) -> None:
        self.rng = rng
        """Use it for chance, so that a simulation replays from its seed."""

    def choose(self, plane: int, paths: Sequence[Path]) -> Path | None:
        """The port of this plane has room: pick one of its usable paths, or None to pass."""
        return self.rng.choice(paths)

    def on_feedback(self, path: Path, rtt: float, congested: bool) -> None:
        """A packet on this path was answered; `congested` if it was marked or trimmed."""


class Spray(PathPolicy):
    """The default: takes a plane's paths in turn, in a new random order each round (11.2.2).

    >>> class OffSpineZero(Spray):
    ...     def choose(self, plane, paths):
    ...         return super().choose(plane, [path for path in paths if path.spine != 0] or paths)
    """

    def __init__(self, rng: Random) -> None:
        super().__init__(rng)
        self._rounds: dict[int, list[Path]] = {}

    def choose(self, plane: int, paths: Sequence[Path]) -> Path:
        """The next of this round that is still usable."""
        if len(paths) == 1:
            return paths[0]
        remaining = self._rounds.get(plane)
        while remaining:
            path = remaining.pop()
            if path.usable:
                return path
        remaining = self._rounds[plane] = list(paths)
        self.rng.shuffle(remaining)
        return remaining.pop()


class Steer(Spray):
    """Sprays, but moves wholly off a path that a mark or a trim shows to be congested.

    It stays off until it needs that path again: it never avoids more than half of a plane's
    paths, rounded up, so congestion on those in use brings back the one that it left first.
    """

    def __init__(self, rng: Random) -> None:
        super().__init__(rng)
        self._avoided: dict[int, dict[Path, None]] = {}
        """By plane, in the order in which they were left."""

    def choose(self, plane: int, paths: Sequence[Path]) -> Path:
        """The next of this round that is not avoided."""
        avoided = self._avoided.get(plane)
        if not avoided:
            return super().choose(plane, paths)
        fewest = max(1, len(paths) // 2)
        while len(wanted := [path for path in paths if path not in avoided]) < fewest:
            del avoided[next(iter(avoided))]
        while (path := super().choose(plane, wanted)) in avoided:
            pass  # it was left over from a round that began before it was congested
        return path

    def on_feedback(self, path: Path, rtt: float, congested: bool) -> None:
        """Leave a congested path."""
        if congested:
            self._avoided.setdefault(path.plane, {}).setdefault(path)
