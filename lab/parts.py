"""Handles on a lab's links and switches, through which faults are injected."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from mrclab.common.errors import BadInput
from mrclab.controller.entries import DROP_REASONS, PORT_COUNTERS
from mrclab.controller.readings import CountedEntry
from mrclab.lab import quantities
from mrclab.lab.backend import Backend
from mrclab.lab.fault_manager import FaultManager
from mrclab.lab.quantities import Time
from mrclab.topo import names

if TYPE_CHECKING:
    from mrclab.lab.lab import Lab


class Link:
    def __init__(self, lab: "Lab", backend: Backend, link: names.Link, first: names.Node) -> None:
        self._lab = lab
        self._faults = backend.faults
        self._link = link
        self._first = first
        self.name = str(link)

    def __repr__(self) -> str:
        return f"<Link {self.name}>"

    def down(self) -> None:
        self._faults.call(FaultManager.link_down, self._link)

    def up(self) -> None:
        """Clear every fault of this link."""
        self._faults.call(FaultManager.link_up, self._link)

    def loss(self, share: float | str, one_way: bool = False) -> None:
        """Lose frames at random; `one_way`, only those sent by the end that was named first."""
        self._faults.call(
            FaultManager.link_loss,
            self._link,
            quantities.share(share),
            self._first if one_way else None,
        )

    def flap(self, count: int = 1, down: Time = "500ms", up: Time = "500ms") -> None:
        """Go down and up `count` times. The link is left up, even after Ctrl-C."""
        down, up = self._lab.seconds(down), self._lab.seconds(up)
        if count < 1:
            raise BadInput(f"cannot flap {count} times", "give a count of 1 or more")
        for flap in range(count):
            self._lab.sleep(up if flap else 0)
            try:
                self.down()
                self._lab.sleep(down)
            finally:
                self.up()

    def deny(self) -> None:
        """Have hosts keep data off this link. Probes still cross it."""
        self._faults.call(FaultManager.deny, self._link)

    def allow(self) -> None:
        self._faults.call(FaultManager.allow, self._link)


@dataclass(frozen=True)
class PortCounts:
    """Frames since the switch booted."""

    port: int
    towards: str
    received: int
    sent: int
    marked: int
    trimmed: int


@dataclass(frozen=True)
class Tables:
    entries: list[CountedEntry]
    ports: list[PortCounts]
    dropped: dict[str, int]
    """Frames, by reason."""


class Switch:
    def __init__(self, lab: "Lab", backend: Backend, node: names.Node) -> None:
        self._lab = lab
        self._backend = backend
        self._faults = backend.faults
        self.node = node
        self.name = str(node)
        self.device_id = lab.fabric.device_id(node)

    def __repr__(self) -> str:
        return f"<Switch {self.name}>"

    @property
    def p4runtime(self) -> str:
        """The gRPC address of a live switch."""
        if address := self._backend.processes().p4runtime.get(self.node):
            return address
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
        downtime = self._lab.seconds(downtime)
        try:
            self.stop()
            self._lab.sleep(downtime)
        finally:
            self.start()

    def deny(self) -> None:
        """Have hosts keep data off this switch. Probes still cross it."""
        self._faults.call(FaultManager.deny, self.node)

    def allow(self) -> None:
        self._faults.call(FaultManager.allow, self.node)

    def tables(self) -> Tables:
        """Its entries and counters, read from the switch."""
        entries, cells = self._faults.call(FaultManager.read_switch, self.node)
        fabric, ports = self._lab.fabric, []
        for neighbour in fabric.neighbours(self.node):
            port = fabric.port(self.node, neighbour)
            counts = (cells[name].get(port, 0) for name in PORT_COUNTERS)
            ports.append(PortCounts(port, str(neighbour), *counts))
        dropped = {reason: cells["dropped"].get(at, 0) for at, reason in enumerate(DROP_REASONS)}
        return Tables(entries, ports, dropped)
