"""The paths to one peer: their states, and which of them carry data."""

from collections import deque
from typing import TYPE_CHECKING

from mrclab.common.plugins import PluginError
from mrclab.host_agent.context import Context
from mrclab.host_agent.wire import Envelope
from mrclab.topo import names
from mrclab.topo.fabric import Fabric, Route

if TYPE_CHECKING:
    from mrclab.host_agent.requester import Sent


class Path:
    """One EV. A policy may read `plane`, `spine`, `ev`, `usable` and `packets_sent`."""

    __slots__ = (
        "_envelope", "_fabric", "denied", "ev", "flight", "last_data_at", "packets_sent", "plane",
        "retired", "route", "skip_until", "spine", "suspended", "usable",
    )  # fmt: skip

    def __init__(self, fabric: Fabric, route: Route, denied: bool) -> None:
        self._fabric = fabric
        self._envelope: Envelope | None = None
        self.route = route
        self.plane, self.spine = route.plane, route.spine
        self.ev = names.entropy(route.plane, route.spine)
        self.denied = denied
        self.retired = False
        self.suspended = False
        self.skip_until = 0.0
        self.usable = False
        self.flight: list[Sent] = []
        self.packets_sent = 0
        self.last_data_at: float | None = None

    @property
    def envelope(self) -> Envelope:
        if self._envelope is None:
            self._envelope = Envelope(self._fabric, self.route)
        return self._envelope

    @property
    def trusted(self) -> bool:
        return not (self.denied or self.retired or self.suspended)

    def overdue(self) -> list["Sent"]:
        return [sent for sent in self.flight if sent.in_flight and sent.overdue]

    def passed(self, sent: "Sent") -> bool:
        """Whether the fate of a later packet on this path is known already."""
        return any(later.at > sent.at and not later.in_flight for later in self.flight)

    def state(self, now: float) -> str:
        if self.denied:
            return "denied"
        if self.retired:
            return "assumed_bad"
        return "skip" if self.suspended or now < self.skip_until else "good"

    def __str__(self) -> str:
        return " > ".join(map(str, self._fabric.hops(self.route)[1:]))


class PathSet:
    """Each plane has an equal active set, and backups that take a retired path's place.

    Call `refresh` after changing a path's state.
    """

    def __init__(self, context: Context, peer: int) -> None:
        self._context = context
        self._peer = peer
        self._policy = context.path_policy(context.rng)
        self._quota = max(1, context.fabric.transport.active_paths // context.fabric.planes)
        self.known: dict[int, Path] = {}
        """By EV. A backup is only a spine's number until it is needed."""
        self._active: dict[int, list[Path]] = {plane: [] for plane in context.ports}
        self._backups: dict[int, deque[int | None]] = {}
        self.usable: dict[int, list[Path]] = {plane: [] for plane in context.ports}
        self._last_resort: Path | None = None
        self.apply_denylist()

    def find(self, ev: int) -> Path | None:
        """The path of an EV from the wire, if there is one."""
        if ev not in self.known:
            route = Route(self._context.host, self._peer, *names.entropy_path(ev))
            if not self._context.fabric.has_route(route):
                return None
            self.known[ev] = Path(self._context.fabric, route, self.is_denied(route))
        return self.known[ev]

    def is_denied(self, route: Route) -> bool:
        return any(self._context.fabric.crosses(route, place) for place in self._context.denied)

    def active(self, plane: int) -> list[Path]:
        return list(self._active.get(plane, ()))

    def all_usable(self) -> list[Path]:
        return [path for paths in self.usable.values() for path in paths]

    def apply_denylist(self) -> None:
        context = self._context
        for path in self.known.values():
            path.denied = self.is_denied(path.route)
        for plane, active in self._active.items():
            taken = {path.spine for path in active}
            routes = context.fabric.routes(context.host, self._peer, plane)
            spines = [route.spine for route in routes if route.spine not in taken]
            context.rng.shuffle(spines)
            self._backups[plane] = deque(spines)
            self.refresh(plane)

    def revive(self, path: Path) -> None:
        path.retired = False
        if path.spine not in self._backups[path.plane]:
            self._backups[path.plane].append(path.spine)
        self.refresh(path.plane)

    def refresh(self, plane: int, replace: bool = True) -> None:
        """Bring a plane's active and usable paths in line with their states."""
        active = [path for path in self._active[plane] if not (path.retired or path.denied)]
        backups = self._backups[plane]
        while replace and backups and len(active) < self._quota:
            path = self.find(names.entropy(plane, backups.popleft()))
            if path and not (path.retired or path.denied):
                active.append(path)
        self._active[plane] = active
        if self._last_resort:
            self._use(self._last_resort.plane, self._active[self._last_resort.plane])
        self._use(plane, active)
        self._last_resort = None if any(self.usable.values()) else self._least_bad()
        if self._last_resort:
            self._last_resort.usable = True
            self.usable[self._last_resort.plane] = [self._last_resort]

    def _use(self, plane: int, active: list[Path]) -> None:
        for path in self.usable[plane]:
            path.usable = False
        up = self._context.ports[plane].up
        self.usable[plane] = [path for path in active if up and not path.suspended]
        for path in self.usable[plane]:
            path.usable = True

    def _least_bad(self) -> Path | None:
        """One path stays in use when all look dead: the fault may be the peer's own."""
        ports = self._context.ports
        allowed = (path for path in self.known.values() if ports[path.plane].up and not path.denied)
        return min(allowed, key=lambda path: path.retired, default=None)

    def choose(self, plane: int, now: float, avoid: Path | None = None) -> Path | None:
        """The path for a data packet; a resend avoids the one that failed it if it can."""
        paths = self.usable[plane]
        if not paths:
            return None
        if avoid is not None and avoid.plane == plane and len(paths) > 1:
            paths = [path for path in paths if path is not avoid]
        path = self._ask_policy(plane, paths)
        if path and (now < path.skip_until or path is avoid):
            path.skip_until = 0.0
            path = self._ask_policy(plane, paths)
        return path

    def _ask_policy(self, plane: int, paths: list[Path]) -> Path | None:
        path = self._policy.choose(plane, paths)
        if path is None or (isinstance(path, Path) and path.usable and path.plane == plane):
            return path
        name = type(self._policy).__name__
        raise PluginError(f"{name}.choose returned {path!r}", "return one of `paths`, or None")

    def feedback(self, path: Path, rtt: float, congested: bool, now: float) -> None:
        if congested:
            path.skip_until = now + self._context.timers.silence
        self._policy.on_feedback(path, rtt, congested)

    def reply_path(self, ev: int) -> Path | None:
        """The way back for a request: the way it came, unless that is known to be bad."""
        came = self.find(ev)
        if came and came.trusted:
            return came
        good = [path for path in self.all_usable() if path.trusted]
        return self._context.rng.choice(good) if good else came
