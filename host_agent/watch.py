"""Tells a dead path from a slow one, and brings retired paths back.

An overdue packet only suspends its path, which is then probed in the control class. A probe
counts as missed only if the peer answered something else meanwhile: a stall delays every path
alike, and is no evidence against one. Probes pass data in the queues, so whatever keeps asking
backs off, or in a large incast the probes would starve the very packets that they ask about.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from mrclab.host_agent.context import Context
from mrclab.host_agent.packets import EndpointOp, EndpointRequest
from mrclab.host_agent.paths import Path, PathSet
from mrclab.host_agent.timers import NEVER
from mrclab.topo.frames import DATA_OVERHEAD, Dscp

MISSES_TO_RETIRE = 3
MAX_REVIVAL_PROBES = 12
_REMEMBERED_PROBES = 4096


@dataclass(slots=True)
class _Case:
    """A suspended or retired path."""

    opened_at: float
    due: float
    probed_at: float = NEVER
    """When the probe that is still unanswered was sent."""
    misses: int = 0
    answers_needed: int = 0
    answers: int = 0


class PathWatch:
    def __init__(
        self,
        context: Context,
        paths: PathSet,
        on_alive: Callable[[Path, float], None],
        on_dead: Callable[[Path, float], None],
    ) -> None:
        self._context = context
        self._timers = context.timers
        self._paths = paths
        self._on_alive = on_alive
        self._on_dead = on_dead
        self._cases: dict[Path, _Case] = {}
        self._probes: dict[int, tuple[Path, float]] = {}
        self._next_id = 0
        self._strikes: dict[Path, tuple[float, float]] = {}
        self._canary_at = -NEVER
        self.deadline = NEVER
        self.retirements = 0
        self.newest_answered = -NEVER
        """When the latest packet or probe that the peer has answered was sent."""

    def note_answer(self, sent_at: float) -> None:
        if sent_at > self.newest_answered:
            self.newest_answered = sent_at

    def suspect(self, path: Path, now: float) -> None:
        if path not in self._cases:
            path.suspended = True
            self._paths.refresh(path.plane)
            self._cases[path] = _Case(now, NEVER)
            self._probe(path, now)

    def release_if_drained(self, path: Path) -> bool:
        """A suspended path that is alive is used again once nothing on it is overdue."""
        drained = path.suspended and not path.overdue()
        if drained:
            del self._cases[path]
            path.suspended = False
            self._paths.refresh(path.plane)
        return drained

    def lost_packet(self, path: Path, now: float) -> None:
        """Retire a path that is alive but lost a packet, unless that would only cost capacity."""
        last_of_plane = self._paths.usable[path.plane] in ([], [path])
        if last_of_plane and any(p.plane != path.plane and not p.trusted for p in self._cases):
            return  # loss is widespread, and giving up whole planes would not escape it
        self.retire(path, "a packet was lost", now)

    def retire(self, path: Path, reason: str, now: float, replace: bool = True) -> None:
        if path.retired:
            return
        path.retired, path.suspended = True, False
        self._paths.refresh(path.plane, replace)
        strikes, at = self._strikes.get(path, (0.0, now))
        strikes = min(1 + strikes * 0.5 ** ((now - at) / self._timers.forgiveness), 5)
        self._strikes[path] = strikes, now
        needed = min(round(2**strikes), MAX_REVIVAL_PROBES)
        self._cases[path] = _Case(now, NEVER, answers_needed=needed)
        self._schedule(path, now + self._timers.probe_timeout)
        self.retirements += 1
        self._context.counters.paths_retired += 1
        self._log(path, "retired", reason, now)

    def retire_plane(self, plane: int, reason: str, now: float) -> None:
        for path in self._paths.active(plane):
            self.retire(path, reason, now, replace=False)
            self._on_dead(path, now)

    def probe_plane(self, plane: int, now: float) -> None:
        """There is news that a plane is back, so do not wait for the next probes."""
        for path, case in self._cases.items():
            if path.plane == plane and path.retired and not case.answers:
                case.opened_at = now
                self._schedule(path, now)

    def on_timer(self, now: float) -> None:
        for path in [path for path, case in self._cases.items() if case.due <= now]:
            answered = self._cases[path].probed_at == NEVER
            if not (answered and self.release_if_drained(path)):
                self._probe_again(path, now)
        self.deadline = min((case.due for case in self._cases.values()), default=NEVER)

    def _probe_again(self, path: Path, now: float) -> None:
        case = self._cases[path]
        if case.probed_at != NEVER:
            case.answers = 0
            if self.newest_answered >= case.probed_at - self._timers.base_rtt / 2:
                case.misses += 1
                self._on_dead(path, now)
        if path.suspended and case.misses >= MISSES_TO_RETIRE:
            self.retire(path, f"{case.misses} probes went unanswered", now)
        else:
            self._probe(path, now)

    def on_answer(self, probe_id: int, now: float) -> None:
        if probe_id not in self._probes:
            return
        path, sent_at = self._probes.pop(probe_id)
        self.note_answer(sent_at)
        case = self._cases.get(path)
        if case is None or sent_at < case.opened_at:
            return
        case.answers += 1
        case.probed_at = NEVER
        self._on_alive(path, now)
        if path.suspended:
            case.misses = 0
            if not self.release_if_drained(path):
                self._schedule(path, now + max(self._timers.reordering, self._patience(path, now)))
        elif case.answers >= case.answers_needed:
            del self._cases[path]
            self._paths.revive(path)
            self._context.counters.paths_revived += 1
            self._log(path, "revived", f"{case.answers} probes in a row were answered", now)
        else:
            self._schedule(path, max(now, sent_at + self._timers.revival_step))

    def _probe(self, path: Path, now: float) -> None:
        self._cases[path].probed_at = now
        self._send(path, now)
        self._schedule(path, now + self._patience(path, now))
        if path.suspended and now - self._canary_at > self._timers.base_rtt / 2:
            self._send_canary(now)

    def _patience(self, path: Path, now: float) -> float:
        """The longer a case has been open, the less often its path is asked."""
        age = now - self._cases[path].opened_at
        wait = min(age / (2 if path.suspended else 8), self._timers.longest_probe_gap)
        return max(wait, self._timers.probe_timeout + self._slowness(path))

    def _slowness(self, path: Path) -> float:
        """A probe waits for one frame each way on a link, which is long if the link is slow."""
        fabric = self._context.fabric
        if not fabric.link_rates:
            return 0.0
        links = pairwise(fabric.hops(path.route))
        return sum(2 * (fabric.mtu + DATA_OVERHEAD) * 8 / fabric.rate(*link) for link in links)

    def _send_canary(self, now: float) -> None:
        """Ask on a trusted path too, so that silence on a suspect one means something."""
        trusted = [path for path in self._paths.all_usable() if path.trusted]
        if trusted:
            self._canary_at = now
            self._send(self._context.rng.choice(trusted), now)

    def _send(self, path: Path, now: float) -> None:
        probe_id = self._next_id = (self._next_id + 1) & 0xFFFF
        self._probes.pop((probe_id - _REMEMBERED_PROBES) & 0xFFFF, None)
        self._probes[probe_id] = path, now
        probe = EndpointRequest(probe_id, EndpointOp.EV_PROBE)
        self._context.send(path.plane, path.envelope.wrap(probe, Dscp.CONTROL), now)

    def _schedule(self, path: Path, due: float) -> None:
        self._cases[path].due = due
        self.deadline = min(self.deadline, due)

    def _log(self, path: Path, kind: str, reason: str, now: float) -> None:
        self._context.log(
            now, kind, f"{kind} {path}: {reason}",
            peer=f"h{path.route.destination}", plane=path.plane, spine=path.spine, reason=reason,
        )  # fmt: skip
