"""A RoCE-like transport to compare MRC with: one path a QP, packets in order, go-back-N."""

from collections import deque

from mrclab.host_agent.context import Context
from mrclab.host_agent.flow import Flow
from mrclab.host_agent.packets import Ack, Syndrome, Write, distance
from mrclab.host_agent.paths import Path, PathSet
from mrclab.host_agent.requester import Requester, Sent
from mrclab.host_agent.responder import Reply, Responder
from mrclab.host_agent.timers import NEVER
from mrclab.host_agent.wire import Arrival
from mrclab.topo import names
from mrclab.topo.fabric import Route
from mrclab.topo.frames import Dscp
from mrclab.topo.sizing import Sizing


class PinnedFlow(Flow):
    """One QP on one path. QPs take the planes in turn, and a hash picks the spine."""

    DSCPS = Dscp.NO_TRIM, Dscp.NO_TRIM

    def __init__(self, context: Context, peer: int, paths: PathSet, turn: int) -> None:
        self._paths = paths
        self._routes = context.fabric.routes(context.host, peer)
        planes = sorted({route.plane for route in self._routes})
        plane = planes[turn % len(planes)]
        super().__init__(context, peer, 8 / context.ports[plane].byte_time)
        self._convergence = Sizing.of(context.fabric).seconds(context.fabric.transport.convergence)
        self._moved_at = -NEVER
        self._path = self._hash([route for route in self._routes if route.plane == plane])

    def _hash(self, preferred: list[Route]) -> Path:
        def allowed(routes: list[Route]) -> list[Route]:
            ports, denied = self._context.ports, self._paths.is_denied
            return [route for route in routes if ports[route.plane].up and not denied(route)]

        route = self._context.rng.choice(
            allowed(preferred) or allowed(self._routes) or self._routes
        )
        path = self._paths.find(names.entropy(route.plane, route.spine))
        assert path
        return path

    def _choose_path(self, plane: int, earlier: Sent | None, now: float) -> Path | None:
        if self._path.denied:
            self._move(now, "it was denied", same_plane=True)
        return self._path if plane == self._path.plane else None

    def _move(self, now: float, reason: str, same_plane: bool) -> None:
        old = self._path.route
        others = [route for route in self._routes if route != old]
        self._path = self._hash([r for r in others if r.plane == old.plane or not same_plane])
        self._moved_at = now
        self._context.log(now, "moved", f"moved a QP to {self._path}: {reason}")

    def on_ack(self, requester: Requester, ack: Ack, now: float) -> None:
        if ack.syndrome != Syndrome.SEQUENCE_ERROR:
            return super().on_ack(requester, ack, now)
        expected = self._sent_psn(requester, ack.psn)
        if expected > requester.cack:
            self._complete(requester, expected - 1, now)
            self._go_back(requester, now)

    def _go_back(self, requester: Requester, now: float) -> None:
        """Resend everything. The window shrinks by one packet, as only one is known lost."""
        for count, sent in enumerate(s for s in requester.unacked.values() if s.in_flight):
            if count:
                self._resend(sent)
            else:
                self.give_up_on(sent, now)
        requester.to_resend = deque(requester.unacked.values())

    def _time_out(self, requester: Requester, now: float) -> None:
        super()._time_out(requester, now)
        self._go_back(requester, now)

    def on_timer(self, now: float) -> None:
        super().on_timer(now)
        for requester in self._requesters:
            if self._converges_at(requester) <= now:
                first_try = self._moved_at < requester.progress_at
                self._move(now, "routing converged", same_plane=first_try)
                self._go_back(requester, now)
                self._ask_for_ack(requester, now)
            self.deadline = min(self.deadline, self._converges_at(requester))

    def _converges_at(self, requester: Requester) -> float:
        return max(requester.progress_at, self._moved_at) + self._convergence


class InOrderResponder(Responder):
    """Drops whatever comes early, and reports each gap once."""

    _reported_gap = -1

    def on_write(self, write: Write, arrival: Arrival, plane: int) -> tuple[Reply, ...]:
        expected = self._cack + 1
        if self._nak or distance(write.psn, expected) <= 0:
            return super().on_write(write, arrival, plane)
        if self._reported_gap == expected:
            return ()
        self._reported_gap = expected
        return (self._ack(expected, Syndrome.SEQUENCE_ERROR),)
