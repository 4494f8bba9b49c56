"""The interface of path choice. Subclass `PathPolicy` to write your own."""

from collections.abc import Sequence
from random import Random
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mrclab.host_agent.paths import Path


class PathPolicy:
    """Picks the path of each data packet to one peer. Left as it is, it picks at random.

    Use `self.rng` for chance, so that a simulation replays from its seed.
    """

    def __init__(self, rng: Random) -> None:
        self.rng = rng

    def choose(self, plane: int, paths: Sequence["Path"]) -> "Path | None":
        """The port of this plane has room: pick one of its usable paths, or None to pass."""
        return self.rng.choice(paths)

    def on_feedback(self, path: "Path", rtt: float, congested: bool) -> None:
        """A packet on this path was answered; `congested` if it was marked or trimmed."""


class Spray(PathPolicy):
    """Takes a plane's paths in turn, in a new random order each round."""

    def __init__(self, rng: Random) -> None:
        super().__init__(rng)
        self._rounds: dict[int, list[Path]] = {}

    def choose(self, plane: int, paths: Sequence["Path"]) -> "Path":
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
