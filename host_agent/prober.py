"""Probes that a host source-routes back to itself, by its leaf and by each spine.

It does no I/O and reads no clock. The hosts of a leaf take its spines in turn. A target that
loses a probe is probed faster until it has been clean for a while.
"""

from collections import deque
from dataclasses import dataclass

from mrclab.host_agent.context import Context
from mrclab.host_agent.packets import EndpointOp, EndpointRequest
from mrclab.host_agent.timers import NEVER
from mrclab.host_agent.wire import Envelope
from mrclab.topo.fabric import Fabric, Route
from mrclab.topo.frames import PROBE_SIZE, Dscp
from mrclab.topo.sizing import Sizing

LINK_SHARE = 0.018
"""The most of a host's link that probes may use."""
SPEED_UP = 4
WINDOW_ROUNDS = 40
_ALERT_ROUNDS = 12
_ROUND_FRAMES = 74  # 250 ms at 10 Mb/s
_SHORTEST_ROUND, _LONGEST_ROUND = 1e-3, 0.25

Target = tuple[int, int | None]
"""A plane, and a spine or None for the leaf alone."""


@dataclass(slots=True)
class Sample:
    sent_at: float
    returned: bool


def probe_interval(fabric: Fabric, live: bool) -> float:
    """Seconds between rounds; long enough that they take under two thirds of `LINK_SHARE`."""
    sizing = Sizing.of(fabric)
    if fabric.probing.interval:
        return max(sizing.seconds(fabric.probing.interval), sizing.frame_time)
    usual = min(max(_ROUND_FRAMES * sizing.frame_time, _SHORTEST_ROUND), _LONGEST_ROUND)
    if live:
        usual = _LONGEST_ROUND  # here probes cost CPU, which a faster link does not make cheaper
    probes = 1 + -(-fabric.spines // fabric.hosts_per_leaf)
    probe_time = sizing.frame_time * PROBE_SIZE / sizing.frame_bytes
    return max(usual, 1.5 * probes * probe_time / LINK_SHARE)


class Prober:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._interval = probe_interval(context.fabric, context.timers.jitter > 0)
        self._timeout = 2 * context.timers.probe_timeout
        self._envelopes: dict[Target, Envelope | None] = {}
        self._samples: dict[Target, deque[Sample]] = {}
        self._waiting: dict[int, Sample] = {}
        self._unjudged: deque[tuple[Target, Sample]] = deque()
        self._alert_until: dict[Target, float] = {}
        self._credit = dict.fromkeys(context.ports, 0.0)
        self._next_id = 0
        self.returned = 0
        self.slow = 0
        """Probes that took longer than the base RTT. No queue holds them, so the machine did."""
        self._round = 0
        self._round_at = self._last_tick = self.deadline = NEVER

    def start(self, now: float) -> None:
        if self._round_at == NEVER:
            self._round_at = self._last_tick = self.deadline = now

    def probe_unproven(self, now: float) -> list[Target]:
        """Of this host's share of the links, probe those that no probe has yet come back over."""
        unproven = []
        for plane in self._context.ports:
            for target in self._share(plane, 0):
                samples = self._samples.get(target, ())
                if not any(sample.returned for sample in samples):
                    if not samples or samples[-1].sent_at + self._timeout < now:
                        self._send(target, now)
                    unproven += [target] * (target in self._samples)
        return unproven

    def on_return(self, probe_id: int, now: float) -> None:
        if sample := self._waiting.pop(probe_id, None):
            sample.returned = True
            self.returned += 1
            self.slow += now - sample.sent_at > self._context.timers.base_rtt

    def on_timer(self, now: float) -> None:
        self._judge(now)
        round_due = now >= self._round_at
        for plane in self._context.ports:
            usual = self._share(plane, self._round) if round_due else []
            for target in (*usual, *self._extra(plane, usual, now)):
                self._send(target, now)
        self._last_tick = now
        if round_due:
            # Hosts count rounds alike, so that their turns fit together, but do not fire at once.
            phase = self._context.host / self._context.fabric.host_count
            self._round = round(now / self._interval - phase) + 1
            self._round_at = (self._round + phase) * self._interval
        soon = now + self._interval / SPEED_UP if self._alert_until else NEVER
        self.deadline = min(self._round_at, soon)

    def _share(self, plane: int, round_: int) -> list[Target]:
        fabric = self._context.fabric
        first = (self._context.host + round_) % fabric.hosts_per_leaf
        spines = range(first, fabric.spines, fabric.hosts_per_leaf)
        return [(plane, None), *((plane, spine) for spine in spines)]

    def _extra(self, plane: int, usual: list[Target], now: float) -> list[Target]:
        """The targets on alert, if what the rounds leave of `LINK_SHARE` can pay for them."""
        alerts = [target for target in self._alert_until if target[0] == plane]
        if not alerts:
            return []
        allowed = LINK_SHARE / (self._context.ports[plane].byte_time * PROBE_SIZE)
        spare = allowed - len(self._share(plane, self._round)) / self._interval
        self._credit[plane] += max(0.0, spare) * min(now - self._last_tick, self._interval)
        # A leaf probe goes with them, to tell a fault of the host's own link from one beyond.
        extra = [t for t in dict.fromkeys([(plane, None), *alerts]) if t not in usual]
        if self._credit[plane] < len(extra):
            return []
        self._credit[plane] = min(self._credit[plane] - len(extra), len(alerts) + 1)
        return extra

    def _judge(self, now: float) -> None:
        while self._unjudged and self._unjudged[0][1].sent_at + self._timeout <= now:
            target, sample = self._unjudged.popleft()
            if not sample.returned:
                self._alert_until[target] = now + _ALERT_ROUNDS * self._interval
        self._alert_until = {key: until for key, until in self._alert_until.items() if until > now}

    def _send(self, target: Target, now: float) -> None:
        context = self._context
        if target not in self._envelopes:
            route = Route(context.host, context.host, *target)
            built = context.fabric.has_route(route)
            self._envelopes[target] = Envelope(context.fabric, route) if built else None
        if envelope := self._envelopes[target]:
            sample = Sample(now, False)
            samples = self._samples.setdefault(target, deque(maxlen=WINDOW_ROUNDS * SPEED_UP))
            samples.append(sample)
            self._unjudged.append((target, sample))
            self._next_id = (self._next_id + 1) & 0xFFFF
            self._waiting.pop((self._next_id - 0x2000) & 0xFFFF, None)
            self._waiting[self._next_id] = sample
            probe = EndpointRequest(self._next_id, EndpointOp.EV_PROBE)
            context.send(target[0], envelope.wrap(probe, Dscp.CONTROL), now)

    def results(self, now: float) -> dict[Target, list[tuple[float, bool]]]:
        """The recent probes of each target that have come back or have had time to."""
        oldest = now - WINDOW_ROUNDS * self._interval
        return {
            target: [
                (sample.sent_at, sample.returned)
                for sample in samples
                if sample.sent_at >= oldest
                and (sample.returned or sample.sent_at + self._timeout <= now)
            ]
            for target, samples in self._samples.items()
        }
