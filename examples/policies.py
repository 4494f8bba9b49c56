"""A path policy and a congestion control of your own. Both run unchanged live and simulated.

mrclab up --set transport.path_policy=examples/policies.py:QuickerOfTwo \\
          --set transport.congestion_control=examples/policies.py:Aimd \\
          --set transport.congestion_parameters.beta=0.7
"""

from collections.abc import Sequence
from random import Random

from mrclab.lab import CongestionControl, Feedback, Path, PathPolicy, Pipe


class QuickerOfTwo(PathPolicy):
    """Draws two paths, or so many, and takes the one whose last round trip was shortest."""

    def __init__(self, rng: Random, draws: int = 2) -> None:
        super().__init__(rng)
        self.draws = draws
        self.last_rtt: dict[int, float] = {}

    def choose(self, plane: int, paths: Sequence[Path]) -> Path:
        drawn = self.rng.choices(paths, k=self.draws)
        return min(drawn, key=lambda path: self.last_rtt.get(path.ev, 0.0))

    def on_feedback(self, path: Path, rtt: float, congested: bool) -> None:
        self.last_rtt[path.ev] = rtt


class Aimd(CongestionControl):
    """Grows by a packet each round trip, and shrinks to `beta`, once in each, on a trim or loss."""

    def __init__(self, pipe: Pipe, beta: float = 0.5) -> None:
        super().__init__(pipe)
        self.beta = beta
        self.calm_from = 0.0

    def on_sack(self, feedback: Feedback) -> None:
        growth = self.pipe.packet_size * feedback.new_bytes / self.window
        self.window = min(self.window + growth, 1.5 * self.pipe.bdp)

    def on_loss(self, now: float, size: int, in_flight: int) -> None:
        if now >= self.calm_from:
            self.window = max(self.window * self.beta, self.pipe.packet_size)
            self.calm_from = now + self.pipe.base_rtt

    on_trim = on_loss
