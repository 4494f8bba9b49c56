"""Injects and repairs faults, for a live lab and a simulated one alike."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Protocol

from mrclab.common.errors import BadInput, Failed, MrclabError
from mrclab.common.events import Event, EventLog
from mrclab.common.units import format_share
from mrclab.controller.depths import Histogram, summed
from mrclab.controller.readings import CountedEntry, CounterCells
from mrclab.lab.denylist import pair_cut_off
from mrclab.lab.faults import Direction, Fault, FaultBoard, directions
from mrclab.topo import names
from mrclab.topo.fabric import Fabric
from mrclab.topo.names import Link, Node


class DataPlane(Protocol):
    """The links, switches and hosts that the fault manager acts on."""

    def now(self) -> float: ...

    def set_links(self, losses: Mapping[Direction, float], carriers: Mapping[Link, bool]) -> None:
        """Apply what has changed. Only a host's link has a carrier that anyone can see."""

    def power_on(self, switch: Node) -> None:
        """Start a switch with no program."""

    def install(self, switch: Node) -> None: ...

    def power_off(self, switch: Node) -> None: ...

    def read_counters(self, switch: Node) -> CounterCells:
        """By the fabric's port numbers."""

    def read_entries(self, switch: Node) -> list[CountedEntry]: ...

    def read_depths(self, switch: Node) -> dict[Direction, Histogram]:
        """Of each port that has sent anything. Empty if the program keeps none."""

    def set_denylist(self, places: list[Node | Link]) -> None: ...

    def in_background(self, work: Callable[[], None]) -> None: ...


@dataclass(frozen=True)
class Overview:
    """The fault manager's state at one moment."""

    states: dict[Node, str]
    """A switch that is not here is running."""
    boots: Counter[Node]
    installs: Counter[Node]
    injected: list[Fault]
    denied: list[Node | Link]
    dropping: set[Link]
    """The links on which a fault, of their own or of a switch, drops frames."""
    loss_changes: Counter[Link]
    """How often a fault or a repair has changed each link's loss."""


class FaultManager:
    """Owns a lab's faults, denylist and timeline. In a live lab, many threads call it."""

    def __init__(self, fabric: Fabric, data_plane: DataPlane) -> None:
        self._fabric = fabric
        self._data_plane = data_plane
        self._board = FaultBoard()
        self._log = EventLog()
        self._lock = threading.RLock()
        self._power_locks: dict[Node, threading.RLock] = defaultdict(threading.RLock)
        self._applied_losses: dict[Direction, float] = {}
        self._applied_carriers: dict[Link, bool] = {}
        self._loss_changes: Counter[Link] = Counter()
        self._boots: Counter[Node] = Counter()
        self._installs: Counter[Node] = Counter()
        self._earlier_counts: dict[Node, dict[str, Counter[int]]] = defaultdict(dict)
        self._earlier_depths: dict[Node, dict[Direction, Histogram]] = {}
        self._denied: list[Node | Link] = []

    def note(self, place: object, kind: str, text: str) -> None:
        with self._lock:
            self._log.add(Event(self._data_plane.now(), str(place), kind, text))

    def events(self, cursor: int) -> tuple[list[Event], int]:
        with self._lock:
            return self._log.since(cursor)

    def overview(self) -> Overview:
        with self._lock:
            return Overview(
                states=self._board.switch_states.copy(),
                boots=self._boots.copy(),
                installs=self._installs.copy(),
                injected=self._board.injected(),
                denied=self._denied,
                dropping={names.link(*way) for way, loss in self._applied_losses.items() if loss},
                loss_changes=self._loss_changes.copy(),
            )

    # Links

    def link_down(self, link: Link) -> None:
        with self._lock:
            self._board.cut(link)
            self._apply([link])
            self.note(link, "fault", f"{link} is down")

    def link_loss(self, link: Link, loss: float, only_from: Node | None) -> None:
        with self._lock:
            for sender, receiver in directions(link):
                if only_from in (None, sender):
                    self._board.set_loss((sender, receiver), loss)
            self._apply([link])
            kind = "fault" if loss else "repair"
            way = f"of what {only_from} sends" if only_from else "each way"
            self.note(link, kind, f"{link} loses {format_share(loss)} {way}")

    def link_up(self, link: Link) -> None:
        with self._lock:
            self._board.clear(link)
            self._apply([link])
            self.note(link, "repair", f"{link} is up")

    def _apply(self, links: Iterable[Link]) -> None:
        """Tell the data plane what the board now means for these links, where that is new."""
        losses, carriers = {}, {}
        for link in links:
            for direction in directions(link):
                loss = self._board.loss(link, direction)
                if loss != self._applied_losses.get(direction, 0.0):
                    losses[direction] = self._applied_losses[direction] = loss
                    self._loss_changes[link] += 1
            carrier = self._board.has_carrier(link)
            if link.lower.is_host and carrier != self._applied_carriers.get(link, True):
                carriers[link] = self._applied_carriers[link] = carrier
        self._data_plane.set_links(losses, carriers)

    # Switches

    def _set_state(self, switch: Node, state: str) -> None:
        with self._lock:
            self._board.set_state(switch, state)
            self._apply(names.link(switch, other) for other in self._fabric.neighbours(switch))

    def boot(self, switch: Node) -> None:
        """The only time that anything is written to a switch."""
        self._data_plane.power_on(switch)
        self._boots[switch] += 1
        self._data_plane.install(switch)
        self._installs[switch] += 1

    def hang_switch(self, switch: Node) -> None:
        with self._power_locks[switch]:
            self._require_power(switch)
            self._set_state(switch, "hung")
            self.note(switch, "fault", f"{switch} hangs: its links are up, but it forwards nothing")

    def stop_switch(self, switch: Node) -> None:
        with self._power_locks[switch]:
            powered = self._board.is_powered(switch)
            self._set_state(switch, "stopped")
            self.note(switch, "fault", f"{switch} is stopped")
            if powered:
                try:
                    self._earlier_counts[switch] = self._totals(switch)
                    self._earlier_depths[switch] = self._depths(switch)
                finally:
                    self._data_plane.power_off(switch)

    def switch_crashed(self, switch: Node, how: str) -> bool:
        """False if it had been turned off anyway."""
        with self._power_locks[switch]:
            was_on = self._board.is_powered(switch)
            if was_on:
                self._crash(switch, f"{switch} crashed: {how}")
            return was_on

    def _crash(self, switch: Node, text: str) -> None:
        self._set_state(switch, "crashed")
        self.note(switch, "crash", text)
        self._data_plane.power_off(switch)

    def start_switch(self, switch: Node, wait: bool = True) -> None:
        if not wait:
            return self._data_plane.in_background(lambda: self.start_switch(switch))
        with self._power_locks[switch]:
            if self._board.state(switch) == "hung":
                self._set_state(switch, "running")
                self.note(switch, "repair", f"{switch} forwards again")
            elif not self._board.is_powered(switch):
                self._set_state(switch, "booting")
                try:
                    self.boot(switch)
                except MrclabError as error:
                    self._crash(switch, f"{switch} did not boot: {error}")
                    raise
                self._set_state(switch, "running")
                self.note(switch, "boot", f"{switch} booted, and has its tables")

    def repair(self) -> list[Fault]:
        """Returns the faults that were in force."""
        with self._lock:
            faults = self._board.injected()
            switches = [node for node, now in self._board.switch_states.items() if now != "running"]
            for link in sorted(self._board.faulty_links()):
                self.link_up(link)
        for switch in sorted(switches):
            self.start_switch(switch)
        return faults

    def _require_power(self, switch: Node) -> None:
        if not self._board.is_powered(switch):
            state = self._board.state(switch)
            raise Failed(f"{switch} is {state}", f"`mrclab switch start {switch}` starts it")

    def read_switch(self, switch: Node) -> tuple[list[CountedEntry], CounterCells]:
        """Its entries, and its counters since it last booted."""
        with self._power_locks[switch]:
            self._require_power(switch)
            return self._data_plane.read_entries(switch), self._data_plane.read_counters(switch)

    def counter_totals(self) -> dict[Node, dict[str, Counter[int]]]:
        """Every switch's counters, summed over its boots. A crash loses that boot's share."""
        totals = {}
        for switch in self._fabric.switches():
            with self._power_locks[switch]:
                totals[switch] = self._earlier_counts[switch]
                if self._board.is_powered(switch):
                    totals[switch] = self._totals(switch)
        return totals

    def _totals(self, switch: Node) -> dict[str, Counter[int]]:
        earlier, now = self._earlier_counts[switch], self._data_plane.read_counters(switch)
        return {name: Counter(now[name]) + earlier.get(name, Counter()) for name in now}

    def depth_totals(self, switches: Iterable[Node]) -> dict[Direction, Histogram]:
        """The queue depths of these switches, summed over their boots as the counters are."""
        totals: dict[Direction, Histogram] = {}
        for switch in switches:
            # One that is booting holds its lock for long, and has nothing new to tell.
            is_booting = self._board.state(switch) == "booting"
            with nullcontext() if is_booting else self._power_locks[switch]:
                is_on = not is_booting and self._board.is_powered(switch)
                totals |= self._depths(switch) if is_on else self._earlier_depths.get(switch, {})
        return totals

    def _depths(self, switch: Node) -> dict[Direction, Histogram]:
        depths = self._data_plane.read_depths(switch)
        for port, earlier in self._earlier_depths.get(switch, {}).items():
            depths[port] = summed(earlier, depths.get(port, ()))
        return depths

    # The denylist

    def deny(self, place: Node | Link) -> None:
        with self._lock:
            denied = list(dict.fromkeys([*self._denied, place]))
            if pair := pair_cut_off(self._fabric, denied):
                cause = f"denying {place} would leave h{pair[0]} no path to h{pair[1]}"
                raise BadInput(cause, "allow something else first")
            self._denied = denied
            self._data_plane.set_denylist(denied)
            self.note(place, "deny", f"{place} is denied: hosts keep data off it")

    def allow(self, place: Node | Link) -> None:
        with self._lock:
            self._denied = [other for other in self._denied if other != place]
            self._data_plane.set_denylist(self._denied)
            self.note(place, "allow", f"{place} is allowed again")
