"""A user's path policy and congestion control, which use all that the manual offers them."""

from mrclab.lab import CongestionControl, Nscc, PathPolicy


class FewestPackets(PathPolicy):
    """Keeps off spine 0, and takes the least used of the paths that were not congested."""

    def __init__(self, rng):
        super().__init__(rng)
        self.congested = set()

    def choose(self, plane, paths):
        assert all(path.usable and path.plane == plane for path in paths)
        allowed = [path for path in paths if path.spine != 0] or paths
        return min(
            allowed,
            key=lambda path: (path.ev in self.congested, path.packets_sent, self.rng.random()),
        )

    def on_feedback(self, path, rtt, congested):
        assert rtt >= 0
        if congested:
            self.congested.add(path.ev)
        else:
            self.congested.discard(path.ev)


class Halving(CongestionControl):
    def __init__(self, pipe):
        super().__init__(pipe)
        assert pipe.mtu < pipe.packet_size and pipe.bdp == pipe.rate * pipe.base_rtt
        self.window = 2 * pipe.packet_size if pipe.trimming else pipe.packet_size

    def on_sack(self, feedback):
        assert feedback.now >= 0 and feedback.in_flight >= 0 and feedback.rtt >= 0
        if feedback.restore_window and not (feedback.marked or feedback.penalty):
            self.window = min(self.window + feedback.new_bytes / 4, self.pipe.bdp)

    def on_trim(self, now, size, in_flight):
        self.window = max(self.window / 2, size)

    def on_loss(self, now, size, in_flight):
        self.window = max(min(self.window, in_flight) / 2, size)


class OnePacket(Nscc):
    """Stop and wait, so that its effect on goodput cannot be missed."""

    def on_sack(self, feedback):
        super().on_sack(feedback)
        self.window = self.pipe.packet_size
