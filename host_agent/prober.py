"""Probes that a host source-routes back to itself, by its leaf and by each spine.

It does no I/O and reads no clock. The hosts of a leaf take its spines in turn. A target that
loses a probe is probed faster until it has been clean for a while.
"""

import math
from collections import deque
from dataclasses import dataclass

from mrclab.host_agent.multipath.probe_ids import ProbeIds
from mrclab.host_agent.transport.nic import Nic
from mrclab.host_agent.transport.timers import LONG_AGO, MIN_STALL, NEVER, Timeouts, Timer
from mrclab.host_agent.wire.packets import EndpointOp, EndpointRequest
from mrclab.host_agent.wire.template import HeaderTemplate
from mrclab.topo import routes
from mrclab.topo.fabric import Fabric
from mrclab.topo.frames import PROBE_SIZE
from mrclab.topo.sizing import Sizing

LINK_SHARE = 0.018
"""The most of a host's link that probes may use."""
SPEED_UP = 4
WINDOW_ROUNDS = 40
_ALERT_ROUNDS = 12
_ROUND_FRAMES = 74  # 250 ms at 10 Mb/s
_MIN_ROUND, _MAX_ROUND = 1e-3, 0.25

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
    usual = min(max(_ROUND_FRAMES * sizing.frame_time, _MIN_ROUND), _MAX_ROUND)
    if live:
        usual = _MAX_ROUND  # here probes cost CPU, which a faster link does not make cheaper
    probes = 1 + -(-fabric.spines // fabric.hosts_per_leaf)
    probe_time = sizing.frame_time * PROBE_SIZE / sizing.frame_bytes
    return max(usual, 1.5 * probes * probe_time / LINK_SHARE)


def probe_timeout(fabric: Fabric, jitter: float = 0.0) -> float:
    """Seconds after which a probe counts as lost."""
    return 2 * Timeouts.of(fabric, jitter).probe_timeout


class Prober:
    def __init__(self, nic: Nic) -> None:
        self._nic = nic
        self._interval = probe_interval(nic.fabric, nic.timeouts.jitter > 0)
        self._timeout = probe_timeout(nic.fabric, nic.timeouts.jitter)
        # However short the rounds, a lost probe must stay in the window after it is known lost.
        waiting = math.ceil(self._timeout / self._interval)
        self._window = max(WINDOW_ROUNDS, waiting + WINDOW_ROUNDS // 2)
        self._templates: dict[Target, HeaderTemplate | None] = {}
        self._samples: dict[Target, deque[Sample]] = {}
        self._probes: ProbeIds[Sample] = ProbeIds(remembered=8192)
        self._unjudged: deque[tuple[Target, Sample]] = deque()
        self._alert_until: dict[Target, float] = {}
        self._credit = dict.fromkeys(nic.ports, 0.0)
        self.returned = 0
        self.slow = 0
        """Probes that took longer than the base RTT. No queue holds them, so the machine did."""
        self.held_seconds = 0.0
        """The time during which a probe was held up by far more than any link could explain."""
        self._held_until = LONG_AGO
        self._round = 0
        self._round_at = self._last_tick = NEVER

    def start(self, now: float) -> None:
        if self._round_at == NEVER:
            self._round_at = self._last_tick = now
            self._nic.timers.arm(Timer.PROBER, now)

    def probe_unproven(self, now: float) -> list[Target]:
        """Of this host's share of the links, probe those that no probe has yet come back over."""
        unproven = []
        for plane in self._nic.ports:
            for target in self._share(plane, 0):
                samples = self._samples.get(target, ())
                if not any(sample.returned for sample in samples):
                    if not samples or samples[-1].sent_at + self._timeout < now:
                        self._send(target, now)
                    if target in self._samples:  # or else its link is not built
                        unproven.append(target)
        return unproven

    def on_return(self, probe_id: int, now: float) -> None:
        if sample := self._probes.take(probe_id):
            sample.returned = True
            self.returned += 1
            if now - sample.sent_at > self._nic.timeouts.base_rtt:
                self.slow += 1
                self._note_hold_up(sample.sent_at, now)

    def _note_hold_up(self, sent_at: float, now: float) -> None:
        fabric = self._nic.fabric
        slowest = min(fabric.link_rates.values(), default=NEVER)
        # It may wait for a frame on its way out over the slowest link, and again on its way back.
        due = sent_at + self._nic.timeouts.base_rtt + 4 * 8 * fabric.mtu / slowest
        if now - due >= MIN_STALL:
            self.held_seconds += now - max(due, self._held_until)
            self._held_until = now

    def on_timer(self, now: float) -> None:
        self._judge(now)
        round_due = now >= self._round_at
        for plane in self._nic.ports:
            usual = self._share(plane, self._round) if round_due else []
            for target in (*usual, *self._extra(plane, usual, now)):
                self._send(target, now)
        self._last_tick = now
        if round_due:
            # Hosts count rounds alike, so that their turns fit together, but do not fire at once.
            phase = self._nic.host / self._nic.fabric.host_count
            self._round = round(now / self._interval - phase) + 1
            self._round_at = (self._round + phase) * self._interval
        self._nic.timers.reset(Timer.PROBER, self._round_at)
        if self._alert_until:
            self._nic.timers.arm(Timer.PROBER, now + self._interval / SPEED_UP)

    def _share(self, plane: int, round_: int) -> list[Target]:
        """What this host probes in a round: its leaf, and its turn of the spines."""
        fabric = self._nic.fabric
        first = (self._nic.host + round_) % fabric.hosts_per_leaf
        spines = range(first, fabric.spines, fabric.hosts_per_leaf)
        return [(plane, None), *((plane, spine) for spine in spines)]

    def _extra(self, plane: int, usual: list[Target], now: float) -> list[Target]:
        """The targets on alert, if what the rounds leave of `LINK_SHARE` can pay for them."""
        alerts = [target for target in self._alert_until if target[0] == plane]
        if not alerts:
            return []
        allowed = LINK_SHARE / (self._nic.ports[plane].byte_time * PROBE_SIZE)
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
        if target not in self._templates:
            self._templates[target] = self._template(*target)
        if template := self._templates[target]:
            sample = Sample(now, returned=False)
            samples = self._samples.setdefault(target, deque(maxlen=self._window * SPEED_UP))
            samples.append(sample)
            self._unjudged.append((target, sample))
            probe = EndpointRequest(self._probes.issue(sample), EndpointOp.EV_PROBE)
            self._nic.send(template, probe, self._nic.dscp.control, now)

    def _template(self, plane: int, spine: int | None) -> HeaderTemplate | None:
        fabric, host = self._nic.fabric, self._nic.host
        ev = self._nic.forwarding.ev_along(routes.via(fabric, host, host, plane, spine))
        return None if ev is None else HeaderTemplate(fabric, host, host, ev, plane)

    def results(self, now: float) -> dict[Target, list[tuple[float, bool]]]:
        """The recent probes of each target that have come back or have had time to."""
        oldest = now - self._window * self._interval
        return {
            target: [
                (sample.sent_at, sample.returned)
                for sample in samples
                if sample.sent_at >= oldest
                and (sample.returned or sample.sent_at + self._timeout <= now)
            ]
            for target, samples in self._samples.items()
        }
