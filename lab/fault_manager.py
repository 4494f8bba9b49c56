"""Injects and repairs faults, for a live lab and a simulated one alike."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from mrclab.common.errors import BadInput, Failed, MrclabError
from mrclab.common.events import Event, EventLog
from mrclab.common.units import format_share
from mrclab.controller.readings import CountedEntry, CounterCells
from mrclab.lab.denylist import pair_cut_off
from mrclab.lab.faults import Direction, Fault, FaultBoard
from mrclab.topo import names
from mrclab.topo.fabric import Fabric
from mrclab.topo.names import Link, Node


class DataPlane(Protocol):
    """The links, switches and hosts that an operator acts on."""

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

    def set_denylist(self, places: list[Node | Link]) -> None: ...

    def in_background(self, work: Callable[[], None]) -> None: ...


@dataclass(frozen=True)
class SwitchRecord:
    state: str
    """running, stopped, hung, booting or crashed."""
    boots: int
    installs: int


@dataclass(frozen=True)
class Overview:
    switches: dict[Node, SwitchRecord]
    injected: list[Fault]
    denied: list[str]
    disturbances: dict[Link, int]
    """How often each link has begun or ceased to lose frames to a fault: odd while it does."""


class FaultManager:
    def __init__(self, fabric: Fabric, plant: DataPlane) -> None:
        self._fabric = fabric
        self._data_plane = plant
        self._board = FaultBoard()
        self._log = EventLog()
        self._lock = threading.RLock()
        self._power_locks: dict[Node, threading.RLock] = defaultdict(threading.RLock)
        self._losses: dict[Direction, float] = {}
        self._no_carrier: set[Link] = set()
        self._disturbances: Counter[Link] = Counter()
        self._boots: Counter[Node] = Counter()
        self._installs: Counter[Node] = Counter()
        self._earlier_counts: dict[Node, dict[str, Counter[int]]] = {}
        self.denied: list[Node | Link] = []

    def note(self, place: object, kind: str, text: str) -> None:
        with self._lock:
            self._log.add(Event(self._data_plane.now(), str(place), kind, text))

    def events(self, cursor: int) -> tuple[list[Event], int]:
        with self._lock:
            return self._log.since(cursor)

    def overview(self) -> Overview:
        with self._lock:
            switches = {
                node: SwitchRecord(self._board.state(node), self._boots[node], self._installs[node])
                for node in self._fabric.switches()
            }
            denied = list(map(str, self.denied))
            return Overview(switches, self._board.injected(), denied, dict(self._disturbances))

    # Links

    def link_down(self, link: Link) -> None:
        with self._lock:
            self._board.links_down.add(link)
            self._apply([link])
            self.note(link, "fault", f"{link} is down")

    def link_loss(self, link: Link, loss: float, only_from: Node | None) -> None:
        with self._lock:
            for direction in (link.lower, link.upper), (link.upper, link.lower):
                if only_from in (None, direction[0]):
                    self._board.losses[direction] = loss
                    if not loss:
                        del self._board.losses[direction]
            self._apply([link])
            way = f"of what {only_from} sends" if only_from else "each way"
            self.note(
                link, "fault" if loss else "repair", f"{link} loses {format_share(loss)} {way}"
            )

    def link_up(self, link: Link) -> None:
        with self._lock:
            self._board.links_down.discard(link)
            self._board.losses.pop((link.lower, link.upper), None)
            self._board.losses.pop((link.upper, link.lower), None)
            self._apply([link])
            self.note(link, "repair", f"{link} is up")

    def _apply(self, links: Iterable[Link]) -> None:
        losses, carriers = {}, {}
        for link in links:
            ways = (link.lower, link.upper), (link.upper, link.lower)
            was_disturbed = any(self._losses.get(way) for way in ways)
            for way in ways:
                loss = self._board.loss(link, way[0])
                if loss != self._losses.get(way, 0.0):
                    losses[way] = self._losses[way] = loss
            self._disturbances[link] += was_disturbed != any(self._losses.get(way) for way in ways)
            if link.lower.is_host and self._board.has_carrier(link) == (link in self._no_carrier):
                self._no_carrier ^= {link}
                carriers[link] = link not in self._no_carrier
        self._data_plane.set_links(losses, carriers)

    # Switches

    def _set_state(self, switch: Node, state: str) -> None:
        with self._lock:
            self._board.switch_states[switch] = state
            if state == "running":
                del self._board.switch_states[switch]
            self._apply(names.link(switch, other) for other in self._fabric.neighbours(switch))

    def boot(self, switch: Node) -> None:
        """The only time that anything is written to a switch."""
        self._data_plane.power_on(switch)
        self._boots[switch] += 1
        self._data_plane.install(switch)
        self._installs[switch] += 1

    def hang_switch(self, switch: Node) -> None:
        with self._power_locks[switch]:
            self._need_power(switch)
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
                finally:
                    self._data_plane.power_off(switch)

    def switch_crashed(self, switch: Node, how: str) -> bool:
        """False if it had been turned off anyway."""
        with self._power_locks[switch]:
            was_on = self._board.is_powered(switch)
            if was_on:
                self._set_state(switch, "crashed")
                self.note(switch, "crash", f"{switch} crashed: {how}")
                self._data_plane.power_off(switch)
            return was_on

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
                    self._set_state(switch, "crashed")
                    self.note(switch, "crash", f"{switch} did not boot: {error}")
                    self._data_plane.power_off(switch)
                    raise
                self._set_state(switch, "running")
                self.note(switch, "boot", f"{switch} booted, and has its tables")

    def repair(self) -> list[Fault]:
        """Returns the faults that were in force."""
        with self._lock:
            faults = self._board.injected()
            switches = sorted(self._board.switch_states)
            lossy = {names.link(*way) for way in self._board.losses}
            for link in sorted(self._board.links_down | lossy):
                self.link_up(link)
        for switch in switches:
            self.start_switch(switch)
        return faults

    def _need_power(self, switch: Node) -> None:
        if not self._board.is_powered(switch):
            state = self._board.state(switch)
            raise Failed(f"{switch} is {state}", f"`mrclab switch start {switch}` starts it")

    def read_switch(self, switch: Node) -> tuple[list[CountedEntry], CounterCells]:
        """Its entries, and its counters since it last booted."""
        with self._power_locks[switch]:
            self._need_power(switch)
            return self._data_plane.read_entries(switch), self._data_plane.read_counters(switch)

    def counter_totals(self) -> dict[Node, dict[str, Counter[int]]]:
        """Every switch's counters, summed over its boots. A crash loses that boot's share."""
        totals = {}
        for switch in self._fabric.switches():
            with self._power_locks[switch]:
                powered = self._board.is_powered(switch)
                totals[switch] = self._totals(switch) if powered else self._earlier(switch)
        return totals

    def _earlier(self, switch: Node) -> dict[str, Counter[int]]:
        return self._earlier_counts.get(switch, {})

    def _totals(self, switch: Node) -> dict[str, Counter[int]]:
        earlier, now = self._earlier(switch), self._data_plane.read_counters(switch)
        return {name: Counter(now[name]) + earlier.get(name, Counter()) for name in now}

    # The denylist

    def deny(self, place: Node | Link) -> None:
        with self._lock:
            denied = list(dict.fromkeys([*self.denied, place]))
            if pair := pair_cut_off(self._fabric, denied):
                raise BadInput(
                    f"denying {place} would leave h{pair[0]} no path to h{pair[1]}",
                    "allow something else first",
                )
            self.denied = denied
            self._data_plane.set_denylist(denied)
            self.note(place, "deny", f"{place} is denied: hosts keep data off it")

    def allow(self, place: Node | Link) -> None:
        with self._lock:
            self.denied = [other for other in self.denied if other != place]
            self._data_plane.set_denylist(self.denied)
            self.note(place, "allow", f"{place} is allowed again")
