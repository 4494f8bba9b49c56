"""Tells when silence says nothing about a path, because the way to the peer is crowded.

Trimming turns most congestion into NACKs. But enough senders overflow a port's control queue too,
and then trimmed headers and probes vanish as they would on a broken link. A fault differs in that
data still gets through beside it. So the way counts as crowded from when packets are trimmed, or
none arrives at all, until data is arriving whole again.
"""

from mrclab.host_agent.transport.timers import LONG_AGO

_MAX_TRIMS_OWED = 8


class Crowding:
    def __init__(self, base_rtt: float) -> None:
        self._base_rtt = base_rtt
        self._trims_owed = 0
        """Each trim must be made up for by a packet that arrives."""
        self._blackout_at: float | None = None
        self._last_sent = self._second_last_sent = self._burst_began = LONG_AGO
        self._ended_at = LONG_AGO
        self.began_at = LONG_AGO
        self.newest_delivered = LONG_AGO
        """When the latest packet that has arrived whole was sent."""

    @property
    def is_trimming(self) -> bool:
        return self._trims_owed > 0

    @property
    def is_crowded(self) -> bool:
        return self._trims_owed > 0 or self._blackout_at is not None

    @property
    def is_untried(self) -> bool:
        """Too little of this burst has arrived for a crowd to have shown itself by trims."""
        return self.newest_delivered < self._burst_began + self._base_rtt / 2

    def excuses(self, sent_at: float) -> bool:
        """Whether congestion may have taken a packet or a probe that was sent then."""
        return self.is_crowded or sent_at < self._ended_at

    def on_sent(self, now: float) -> None:
        if now - self._last_sent > self._base_rtt:
            self._burst_began = now
        self._second_last_sent, self._last_sent = self._last_sent, now

    def on_trim(self, now: float) -> None:
        if not self.is_crowded:
            self.began_at = now
        self._trims_owed = min(self._trims_owed + 1, _MAX_TRIMS_OWED)

    def on_missing(self, sent_at: float, now: float) -> None:
        """A packet is overdue or lost. It is a blackout unless another one vouches for the way:
        a later one that arrived or, for the last of a burst, the one before it."""
        delivered = self.newest_delivered
        is_last_alone = self._second_last_sent <= delivered >= sent_at - self._base_rtt
        if delivered <= sent_at and not is_last_alone:
            if not self.is_crowded:
                self.began_at = now
            self._blackout_at = sent_at

    def on_delivered(self, sent_at: float, now: float) -> None:
        if sent_at > self.newest_delivered:
            self.newest_delivered = sent_at
        if self.is_crowded and sent_at >= self.began_at:
            self._trims_owed = max(0, self._trims_owed - 1)
            if self._blackout_at is not None and sent_at > self._blackout_at:
                self._blackout_at = None
            if not self.is_crowded:
                self._ended_at = now
