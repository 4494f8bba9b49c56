"""A path policy and a congestion control of your own. Both run unchanged live and simulated.

mrclab up --set transport.path_policy=examples/policies.py:QuickerOfTwo \\
          --set transport.congestion_control=examples/policies.py:Aimd
"""

from collections.abc import Sequence
from random import Random

from mrclab.lab import CongestionControl, Feedback, Path, PathPolicy


class QuickerOfTwo(PathPolicy):
    """Draws two paths, and takes the one whose last round trip was shorter."""

    def __init__(self, rng: Random) -> None:
        super().__init__(rng)
        self.last_rtt: dict[int, float] = {}

    def choose(self, plane: int, paths: Sequence[Path]) -> Path:
        return min(self.rng.choices(paths, k=2), key=lambda path: self.last_rtt.get(path.ev, 0.0))

    def on_feedback(self, path: Path, rtt: float, congested: bool) -> None:
        self.last_rtt[path.ev] = rtt


class Aimd(CongestionControl):
    """Grows by a packet each round trip, and halves, at most once in each, on a trim or a loss."""

    calm_from = 0.0

    def on_sack(self, feedback: Feedback) -> None:
        growth = self.pipe.packet_size * feedback.new_bytes / self.window
        self.window = min(self.window + growth, 1.5 * self.pipe.bdp)

    def on_loss(self, now: float, size: int, in_flight: int) -> None:
        if now >= self.calm_from:
            self.window = max(self.window / 2, self.pipe.packet_size)
            self.calm_from = now + self.pipe.base_rtt

    on_trim = on_loss
