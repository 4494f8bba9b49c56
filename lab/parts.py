"""Handles on a lab's links and switches, through which faults are injected."""

from dataclasses import dataclass

from mrclab.common.errors import BadInput
from mrclab.common.units import parse_share
from mrclab.controller.entries import DROP_REASONS, PORT_COUNTERS
from mrclab.controller.readings import CountedEntry
from mrclab.lab.backend import Backend, Capabilities
from mrclab.lab.clock import LabClock, Time
from mrclab.lab.fault_manager import FaultManager
from mrclab.topo import names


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

    def deny(self) -> None:
        """Put it on the denylist: hosts keep data off it, while probes still cross it."""
        self._faults.call(FaultManager.deny, self._place)

    def allow(self) -> None:
        """Take it off the denylist."""
        self._faults.call(FaultManager.allow, self._place)


class Link(_Part):
    """A link of a lab, from `Lab.link`.

    >>> with Lab.start("tiny", sim=True) as lab:
    ...     lab.link("p0l0", "p0s1").down()
    ...     lab.write("h0", "h1", size="1MiB").verified
    True
    """

    def __init__(self, backend: Backend, clock: LabClock, one: names.Node, other: names.Node):
        self._link = names.link(one, other)
        self._named_first = one
        super().__init__(backend, clock, self._link)

    def down(self) -> None:
        """Cut it. A host sees its own port go down; nobody is told of any other link."""
        self._faults.call(FaultManager.link_down, self._link)

    def up(self) -> None:
        """Clear every fault of this link."""
        self._faults.call(FaultManager.link_up, self._link)

    def loss(self, share: float | str, one_way: bool = False) -> None:
        """Lose frames at random; `one_way`, only those sent by the end that was named first."""
        loss = parse_share(share) if isinstance(share, str) else share
        if not 0 <= loss <= 1:
            remedy = "give a number from 0 to 1, or text like 20%"
            raise BadInput(f"{share!r} is not a share", remedy)
        only_from = self._named_first if one_way else None
        self._faults.call(FaultManager.link_loss, self._link, loss, only_from)

    def flap(self, count: int = 1, down: Time = "500ms", up: Time = "500ms") -> None:
        """Go down and up `count` times. The link is left up, even after Ctrl-C."""
        down, up = self._clock.seconds(down), self._clock.seconds(up)
        if count < 1:
            raise BadInput(f"cannot flap {count} times", "give a count of 1 or more")
        for flap in range(count):
            self._clock.sleep(up if flap else 0)
            try:
                self.down()
                self._clock.sleep(down)
            finally:
                self.up()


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

    def stop(self) -> None:
        """Power it off: it loses its program, and its hosts' ports go down."""
        self._faults.call(FaultManager.stop_switch, self.node)

    def start(self, wait: bool = True) -> None:
        """Boot it if it is off, or end a hang. With `wait`, return once it forwards."""
        self._faults.call(FaultManager.start_switch, self.node, wait)

    def hang(self) -> None:
        """Its links stay up and P4Runtime answers, but nothing is forwarded."""
        self._faults.call(FaultManager.hang_switch, self.node)

    def reboot(self, downtime: Time = "2s") -> None:
        """Stop it and start it again, even after Ctrl-C."""
        downtime = self._clock.seconds(downtime)
        try:
            self.stop()
            self._clock.sleep(downtime)
        finally:
            self.start()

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
