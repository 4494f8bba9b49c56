"""Handles on a lab's links and switches, through which faults are injected."""

from contextlib import ExitStack
from dataclasses import dataclass

from mrclab.common.errors import BadInput
from mrclab.common.interrupts import uninterrupted
from mrclab.common.units import parse_share
from mrclab.controller.entries import DROP_REASONS, PORT_COUNTERS
from mrclab.controller.readings import CountedEntry
from mrclab.lab.backend import Backend, Capabilities
from mrclab.lab.clock import LabClock, Time
from mrclab.lab.fault_manager import FaultManager, inject
from mrclab.lab.faults import Fault
from mrclab.lab.faults.kinds import Cause, Cut, Denial, Hang, Loss, Stop
from mrclab.topo import names
from mrclab.topo.evs import ev_across


class _Part:
    """What links and switches have in common."""

    def __init__(self, backend: Backend, clock: LabClock, place: names.Link | names.Node) -> None:
        self._faults = backend.faults
        self._clock = clock
        self._place = place
        self.name = str(place)
        """Such as `p0s1` for a switch, or `p0l0-p0s1` for a link."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    def deny(self) -> Fault:
        """Put it on the denylist: hosts keep data off it, while probes still cross it."""
        return inject(self._faults, Denial(self._place))

    def allow(self) -> None:
        """Take it off the denylist, whoever put it there."""
        self._faults.call(FaultManager.allow, self._place)

    def _inject_for(self, seconds: float, cause: Cause) -> None:
        with ExitStack() as stack:
            with uninterrupted():  # or Ctrl-C could leave a fault that nobody holds
                stack.enter_context(inject(self._faults, cause))
            self._clock.sleep(seconds)


class Link(_Part):
    """A link of a lab, from `Lab.link`.

    >>> with Lab.start("tiny", sim=True) as lab:
    ...     cut = lab.link("p0l0", "p0s1").down()
    ...     lab.write("h0", "h1", size="1MiB").verified
    True
    """

    def __init__(self, backend: Backend, clock: LabClock, one: names.Node, other: names.Node):
        self._link = names.link(one, other)
        self._named_first = one
        self._fabric = backend.info.fabric
        super().__init__(backend, clock, self._link)

    def down(self) -> Fault:
        """Cut it. A host sees its own port go down; nobody is told of any other link."""
        return inject(self._faults, Cut(self._link))

    def up(self) -> None:
        """Clear every fault of this link."""
        self._faults.call(FaultManager.clear_place, self._link)

    def loss(
        self,
        share: float | str,
        one_way: bool = False,
        *,
        add: bool = False,
        ev: int | str | None = None,
    ) -> Fault:
        """Lose frames at random; `one_way`, only those sent by the end that was named first.

        Until it is cleared, it replaces the loss that was set before, so a share of 0 ends the
        loss. With `add`, it replaces nothing and is not replaced: frames must survive each loss.
        With `ev`, a number or a name like `p0s1`, only frames with that EV are lost.
        """
        loss = parse_share(share) if isinstance(share, str) else share
        if not 0 <= loss <= 1:
            remedy = "give a number from 0 to 1, or text like 20%"
            raise BadInput(f"{share!r} is not a share", remedy)
        only_from = self._named_first if one_way else None
        only_ev = None if ev is None else ev_across(self._fabric, self._link, ev)
        set_by = None if add else "user"
        return inject(self._faults, Loss(self._link, loss, only_from, set_by, only_ev))

    def flap(self, count: int = 1, down: Time = "500ms", up: Time = "500ms") -> None:
        """Go down and up `count` times. Its own cuts end, even after Ctrl-C; other faults stay."""
        down, up = self._clock.seconds(down), self._clock.seconds(up)
        if count < 1:
            raise BadInput(f"cannot flap {count} times", "give a count of 1 or more")
        for flap in range(count):
            self._clock.sleep(up if flap else 0)
            self._inject_for(down, Cut(self._link))


@dataclass(frozen=True)
class PortCounts:
    """The frames `received`, `sent`, `marked` and `trimmed` on a `port` since the switch booted."""

    port: int
    towards: str
    """The neighbour on that port."""
    received: int
    sent: int
    marked: int
    trimmed: int


@dataclass(frozen=True)
class Tables:
    """What a switch holds: its `entries`, and the counters of its `ports`."""

    entries: list[CountedEntry]
    ports: list[PortCounts]
    dropped: dict[str, int]
    """Frames, by reason."""


class Switch(_Part):
    """A leaf or a spine of a lab, from `Lab.switch`.

    >>> with Lab.start("tiny", sim=True) as lab:
    ...     spine = lab.switch("p0s1")
    ...     spine.reboot("1ms")
    ...     [port.towards for port in spine.tables().ports]
    ['p0l0', 'p0l1']
    """

    def __init__(self, backend: Backend, clock: LabClock, node: names.Node) -> None:
        super().__init__(backend, clock, node)
        self._backend = backend
        self.node = node
        """Its tier, plane and number."""
        self.device_id = backend.info.fabric.device_id(node)
        """By which a P4Runtime client names it."""

    @property
    def p4runtime(self) -> str:
        """The gRPC address of a live switch."""
        if Capabilities.of(self._backend.info.kind).p4runtime:
            return self._backend.processes().p4runtime[self.node]
        raise BadInput("a simulated switch has no P4Runtime server", "use tables(), or a live lab")

    def stop(self) -> Fault:
        """Power it off: it loses its program, and its hosts' ports go down."""
        return inject(self._faults, Stop(self.node))

    def start(self, wait: bool = True) -> None:
        """Clear all its faults, and boot it if it is off. With `wait`, return once it forwards."""
        self._faults.call(FaultManager.clear_place, self.node, wait)

    def hang(self) -> Fault:
        """Its links stay up and P4Runtime answers, but nothing is forwarded."""
        return inject(self._faults, Hang(self.node), needs_power=True)

    def reboot(self, downtime: Time = "2s") -> None:
        """Stop it and start it again, even after Ctrl-C. Its other faults, a hang too, stay."""
        self._inject_for(self._clock.seconds(downtime), Stop(self.node))

    def tables(self) -> Tables:
        """Its entries and counters, read from the switch."""
        entries, cells = self._faults.call(FaultManager.read_switch, self.node)
        fabric, ports = self._backend.info.fabric, []
        for neighbour in fabric.neighbours(self.node):
            port = fabric.port(self.node, neighbour)
            counts = (cells[name].get(port, 0) for name in PORT_COUNTERS)
            ports.append(PortCounts(port, str(neighbour), *counts))
        dropped = {reason: cells["dropped"].get(at, 0) for at, reason in enumerate(DROP_REASONS)}
        return Tables(entries, ports, dropped)
