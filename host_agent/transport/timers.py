"""The transport's timers: which there are, how long each runs, and the table that holds them."""

import math
from dataclasses import dataclass

from mrclab.topo.fabric import Fabric
from mrclab.topo.frames import PROBE_SIZE
from mrclab.topo.sizing import Sizing

NEVER, AT_ONCE, LONG_AGO = math.inf, -math.inf, -math.inf
TIMEOUT_UNIT = 1.024e-6
RC_TIMEOUT_UNIT = 4.096e-6
MAX_TIMEOUT_EXPONENT = 24
STANDARD_TICK = 128e-9
LIVE_JITTER = 0.03
"""How long a shared machine may hold up a healthy process."""
MIN_STALL = 0.5
"""A live process that is held up for this long was stopped, and not merely busy."""

# However slow the fabric, a person should see a repaired path return within a second.
_MAX_PROBE_BACKOFF = 0.25
_MAX_REVIVAL_INTERVAL = 0.04
_MAX_TIMERS = 12  # as in timers.pxd


class Timer:
    """Places in a `TimerTable`. They are plain numbers, as an enumeration is slow to read."""

    RETRY = 0
    """A QP has heard nothing for its local ACK timeout (7.4.1)."""
    LOSS = 1
    """The oldest packet in flight becomes overdue."""
    TAIL_PROBE = 2
    """A QP that has nothing more to send asks after its last packets (7.4.6)."""
    MISSING_ACK = 3
    """Everything has been SACKed, but the ACK that completes the message has not come."""
    RESUME = 4
    """A pause of congestion control ends, or a path policy that passed is asked again."""
    EV_PROBE = 5
    """A suspect or retired path is probed again (7.4.7)."""
    PORT_STATUS = 6
    """A port status update is sent, until the peer answers it (7.4.8)."""
    CONVERGENCE = 7
    """Routing moves one of the baseline's QPs off a dead path."""
    PEERS = 8
    """In the NIC's table: the first of the timers above, of any peer."""
    PACING = 9
    """In the NIC's table: a port has room for the next packet."""
    PROBER = 10
    """In the NIC's table: the prober's next probes are due."""


class TimerTable:
    """When each timer is due.

    Arming only ever brings a timer forward. One whose reason has passed goes off all the same,
    finds nothing to do and is armed afresh, which costs less than moving it at every packet.
    """

    def __init__(self) -> None:
        self._due = [NEVER for _ in range(_MAX_TIMERS)]
        self.next_due = NEVER

    def arm(self, timer: int, at: float) -> None:
        if at < self._due[timer]:
            self._due[timer] = at
            if at < self.next_due:
                self.next_due = at

    def reset(self, timer: int, at: float = NEVER) -> None:
        """Move a timer either way, or stop it."""
        was, self._due[timer] = self._due[timer], at
        if at <= self.next_due:
            self.next_due = at
        elif was == self.next_due:
            for due in self._due:
                if due < at:
                    at = due
            self.next_due = at

    def expire(self, timer: int, now: float) -> bool:
        """Whether it is due. If so, it is stopped."""
        is_due = self._due[timer] <= now
        if is_due:
            self.reset(timer)
        return is_due


def _retry_exponent(fabric: Fabric, slowest_healthy: float) -> int:
    """For the shortest timer that a healthy fabric never sets off."""
    settings = fabric.transport
    if settings.timeout is not None:
        return settings.timeout
    units, least = 2 * slowest_healthy / TIMEOUT_UNIT, 0
    if fabric.is_rocev2:
        # It does not double, so its retries must also last until routing has converged.
        convergence = Sizing.of(fabric).seconds(fabric.routing.convergence)
        outage = convergence if fabric.is_routed and convergence < NEVER else 0.0
        timer = max(slowest_healthy, (outage + slowest_healthy) / max(1, settings.retry_linear))
        units, least = timer / RC_TIMEOUT_UNIT, 1
    return min(MAX_TIMEOUT_EXPONENT, max(least, math.ceil(math.log2(units))))


@dataclass(frozen=True)
class Timeouts:
    """In seconds. All follow from the fabric's frame time, so that one design serves every rate."""

    jitter: float
    """How long the machine may hold a healthy process up; 0 in virtual time."""
    frame_time: float
    base_rtt: float
    unloaded_rtt: float | None
    """Known only in virtual time: a live one depends on the machine."""
    path_skew: float
    """By how much a packet may be overtaken by another of its EV: 0, unless routing is adaptive."""
    reordering_window: float
    """A packet is overdue once one sent this much later has been acknowledged..."""
    loss_timeout: float
    """...or once it has waited this long."""
    sack_interval: float
    """A sender asks for a SACK if it has had none for this long, well within the loss timeout."""
    probe_timeout: float
    max_probe_backoff: float
    crowd_probe_interval: float
    """If every host probed one peer this often, they would fill a quarter of its link."""
    revival_interval: float
    """Between the probes that a retired path has to pass in a row."""
    penalty_half_life: float
    """Of a path's record of failures."""
    retry_exponent: int
    """The local ACK timeout is its unit times two to this, unless a QP has its own."""
    tick: float
    """The unit of timestamps."""
    catch_up: float
    """How much unused time a port may make up for after a late wake-up."""
    trim_gain: float
    """How much sooner a trimmed header crosses a link than a full packet. An idle live link passes
    a frame of any length at once."""

    @classmethod
    def of(cls, fabric: Fabric, jitter: float = 0.0) -> "Timeouts":
        sizing = Sizing.of(fabric)
        rtt, queue = sizing.base_rtt, sizing.working_frames * sizing.frame_time
        switches = 2 * fabric.tiers - 1
        slowest_healthy = rtt + switches * sizing.queue_time + jitter
        skew = 0.0
        if fabric.forwarding == "adaptive" or fabric.places_out_of_order:
            longest = sizing.queue_time if fabric.queue.pfc else queue
            given = fabric.transport.reorder_window  # the last queue is the same for all packets
            skew = sizing.seconds(given) if given else (switches - 1) * longest + jitter
        probe_timeout = 1.25 * rtt + jitter
        probe_pair_time = 2 * PROBE_SIZE / sizing.frame_bytes * sizing.frame_time
        trim_gain = sizing.frame_time * (1 - fabric.framing.trim_size / sizing.frame_bytes)
        return cls(
            jitter=jitter,
            frame_time=sizing.frame_time,
            base_rtt=rtt,
            unloaded_rtt=None if jitter else sizing.unloaded_rtt,
            path_skew=skew,
            reordering_window=max(queue, jitter) + skew,
            loss_timeout=rtt + queue + jitter + skew,
            sack_interval=max(rtt, jitter / 4),
            probe_timeout=probe_timeout,
            max_probe_backoff=max(_MAX_PROBE_BACKOFF, probe_timeout),
            crowd_probe_interval=4 * fabric.host_count * probe_pair_time,
            revival_interval=min(rtt, _MAX_REVIVAL_INTERVAL),
            penalty_half_life=200 * rtt,
            retry_exponent=_retry_exponent(fabric, slowest_healthy),
            # 16 bits of ticks must outlast any round trip that is worth measuring.
            tick=max(STANDARD_TICK, 16 * slowest_healthy / 2**16),
            catch_up=max(1.5 * sizing.frame_time, jitter / 10) if jitter else 0.0,
            trim_gain=0.0 if jitter else trim_gain,
        )

    @property
    def own_ticks(self) -> bool:
        return self.tick != STANDARD_TICK

    def timestamp(self, now: float) -> int:
        """The 16 bits that a request carries, and its reply reflects (6.2.2.3)."""
        ticks = int(now / self.tick)
        return ticks & 0xFFFF

    def since(self, timestamp: int, now: float) -> float:
        return ((self.timestamp(now) - timestamp) & 0xFFFF) * self.tick
