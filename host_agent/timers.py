"""Every timer of the transport and the prober, derived from the fabric's frame time."""

import math
from dataclasses import dataclass

from mrclab.topo.fabric import Fabric
from mrclab.topo.sizing import Sizing

NEVER = math.inf
TIMEOUT_UNIT = 1.024e-6
LONGEST_TIMEOUT = TIMEOUT_UNIT * 2**24
STANDARD_TICK = 128e-9

# However slow the fabric, a person should see a repaired path return within a second.
_LONGEST_PROBE_GAP = 0.25
_LONGEST_REVIVAL_STEP = 0.04


@dataclass(frozen=True)
class Timers:
    jitter: float
    """How long the machine may hold a healthy process up; 0 in virtual time."""
    base_rtt: float
    reordering: float
    """A packet is overdue once one sent this much later has been acknowledged..."""
    silence: float
    """...or once it has waited this long."""
    sack_gap: float
    """A sender asks for a SACK if it has had none for this long, well before that silence."""
    probe_timeout: float
    longest_probe_gap: float
    revival_step: float
    """Between the probes that a retired path has to pass in a row."""
    forgiveness: float
    """The half-life of a path's record of failures."""
    timeout: int
    """The exponent of the retry timer, unless a QP has its own."""
    tick: float
    """The unit of timestamps."""
    catch_up: float
    """How much unused time a port may make up for after a late wake-up."""

    @classmethod
    def of(cls, fabric: Fabric, jitter: float = 0.0) -> "Timers":
        sizing = Sizing.of(fabric)
        rtt, queue = sizing.base_rtt, sizing.queue_time
        slowest_healthy = rtt + 3 * queue + jitter
        timeout = fabric.transport.timeout
        if timeout is None:
            timeout = min(24, max(0, math.ceil(math.log2(2 * slowest_healthy / TIMEOUT_UNIT))))
        probe_timeout = 1.25 * rtt + jitter
        return cls(
            jitter=jitter,
            base_rtt=rtt,
            reordering=max(queue, jitter),
            silence=rtt + queue + jitter,
            sack_gap=max(rtt, jitter / 4),
            probe_timeout=probe_timeout,
            longest_probe_gap=max(_LONGEST_PROBE_GAP, probe_timeout),
            revival_step=min(rtt, _LONGEST_REVIVAL_STEP),
            forgiveness=200 * rtt,
            timeout=timeout,
            # 16 bits of ticks must outlast any round trip that is worth measuring.
            tick=max(STANDARD_TICK, 16 * slowest_healthy / 2**16),
            catch_up=max(1.5 * sizing.frame_time, jitter / 10) if jitter else 0.0,
        )

    @property
    def own_ticks(self) -> bool:
        return self.tick != STANDARD_TICK

    def stamp(self, now: float) -> int:
        return int(now / self.tick) & 0xFFFF

    def since(self, stamp: int, now: float) -> float:
        return ((self.stamp(now) - stamp) & 0xFFFF) * self.tick
