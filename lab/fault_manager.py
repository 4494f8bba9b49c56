"""Injects and repairs faults, for a live lab and a simulated one alike."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from mrclab.common.errors import BadInput, Failed, MrclabError
from mrclab.common.events import Event, EventLog
from mrclab.common.rpc import Service
from mrclab.controller.depths import Histogram, summed
from mrclab.controller.readings import CountedEntry, CounterCells
from mrclab.lab.denylist import pair_cut_off
from mrclab.lab.faults import Direction, Fault, FaultRecord, Place, directions
from mrclab.lab.faults.board import POWERED_OFF, FaultBoard
from mrclab.lab.faults.kinds import Cause, Condition, Denial, Stop
from mrclab.lab.faults.log import FaultLog
from mrclab.topo import names
from mrclab.topo.fabric import Fabric
from mrclab.topo.names import Link, Node

Changes = Mapping[Direction, tuple[Condition, Condition]]
"""The condition of some links, before and after."""


class DataPlane(Protocol):
    """The links, switches and hosts that the fault manager acts on."""

    def now(self) -> float: ...

    def set_links(self, changes: Changes) -> None:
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
    injected: list[tuple[Fault, list[int]]]
    """With their ids."""
    denied: list[Node | Link]
    dropping: set[Link]
    """The links on which a fault, of their own or of a switch, drops frames."""
    loss_changes: Counter[Link]
    """How often a fault or a repair has changed each link's loss."""


class FaultManager:
    """Owns a lab's faults, denylist and timeline. In a live lab, many threads call it."""

    def __init__(self, fabric: Fabric, data_plane: DataPlane, board: FaultBoard) -> None:
        self._fabric = fabric
        self._data_plane = data_plane
        self._board = board
        self._fault_log = FaultLog()
        self._log = EventLog()
        self._lock = threading.RLock()
        # A boot is slow, so it holds only its switch's lock. That is never taken under `_lock`.
        self._power_locks: dict[Place, threading.RLock] = defaultdict(threading.RLock)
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
            board, places = self._board, self._board.places()
            return Overview(
                states={at: board.state(at) for at in places if isinstance(at, Node)},
                boots=self._boots.copy(),
                installs=self._installs.copy(),
                injected=board.injected(),
                denied=board.denied(),
                dropping={
                    names.link(*direction)
                    for place in places
                    for direction, condition in self._conditions(place).items()
                    if any(condition.losses)
                },
                loss_changes=self._loss_changes.copy(),
            )

    def injected(self) -> list[tuple[Fault, list[int]]]:
        with self._lock:
            return self._board.injected()

    def causes(self) -> list[Cause]:
        """What another lab must be given, in this order, to be in the same state."""
        with self._lock:
            return list(self._board.causes.values())

    def records(self, ids: Collection[int] | None = None) -> list[FaultRecord]:
        """Of these faults, or of all."""
        with self._lock:
            stretches = self._fault_log.stretches
            return [
                each.record(self._fabric) for each in stretches if ids is None or each.id in ids
            ]

    # Injecting and clearing

    def inject(self, cause: Cause, needs_power: bool = False) -> int:
        """Returns its id. With `needs_power`, it is refused on a switch that is off."""
        place, stops = cause.place, isinstance(cause, Stop)
        with self._power_locks[place] if stops or needs_power else nullcontext():
            with self._lock:
                if needs_power and self._board.state(place) != "booting":
                    self._require_power(place)
                if isinstance(cause, Denial):
                    self._refuse_cutting_off(place)
                was_powered = self._board.is_powered(place)
                number = self._add(cause)
                self.note(place, *cause.news)
            if stops and was_powered and isinstance(place, Node):
                self._power_off(place)
        return number

    def _add(self, cause: Cause) -> int:
        """One that cannot be applied is taken back, since nobody would hold it to clear it."""
        place, was_powered = cause.place, self._board.is_powered(cause.place)
        try:
            with self._changing(place):
                number = self._board.add(cause)
        except MrclabError:
            with suppress(MrclabError), self._changing(place):
                self._board.remove(place, [number])
                if was_powered:
                    self._board.booted(place)
            raise
        return number

    def clear(self, ids: Collection[int], wait: bool = True) -> None:
        """End those of these that are in force. With `wait`, their switches have booted too."""
        wanted = dict.fromkeys(ids)
        with self._lock:
            places = self._board.places_of(wanted)
            for place in places:
                if here := [number for number in self._board.at(place) if number in wanted]:
                    self._remove(place, here)
        for place in places:
            self._boot_if_due(place, wait)

    def clear_place(self, place: Place, wait: bool = True) -> None:
        """End every fault of a link or a switch. A switch that has crashed boots too."""
        with self._lock:
            causes = self._board.at(place).items()
            self._remove(place, [n for n, cause in causes if not isinstance(cause, Denial)])
        self.restart_if_crashed(place, wait)

    def allow(self, place: Place) -> None:
        """End every denial of a place."""
        with self._lock:
            causes = self._board.at(place).items()
            if denials := [number for number, cause in causes if isinstance(cause, Denial)]:
                self._remove(place, denials)
            else:
                self.note(place, "allow", f"{place} is allowed again")

    def repair(self) -> list[tuple[Fault, list[int]]]:
        """Returns the faults that were in force."""
        with self._lock:
            faults, places = self._board.injected(), self._board.places()
            only_denied = {
                place
                for place in self._board.denied()
                if all(isinstance(cause, Denial) for cause in self._board.at(place).values())
                and self._board.is_powered(place)
            }
        for place in places:
            if place not in only_denied:
                self.clear_place(place)
        return faults

    def _remove(self, place: Place, ids: list[int]) -> None:
        board = self._board
        denials = [isinstance(board.at(place)[number], Denial) for number in ids]
        with self._changing(place):
            board.remove(place, ids)
        if any(denials) and place not in board.denied():
            self.note(place, "allow", f"{place} is allowed again")
        if (ids and all(denials)) or board.state(place) in ("booting", "crashed"):
            return  # the boot will have a line of its own
        if left := " and ".join(str(fault) for fault, _ in board.injected([place])):
            self.note(place, "repair", f"a fault has been cleared, but {left}")
        elif isinstance(place, Link):
            self.note(place, "repair", f"{place} is up")
        elif ids:
            self.note(place, "repair", f"{place} forwards again")

    def _refuse_cutting_off(self, place: Place) -> None:
        if pair := pair_cut_off(self._fabric, [*self._board.denied(), place]):
            cause = f"denying {place} would leave h{pair[0]} no path to h{pair[1]}"
            raise BadInput(cause, "allow something else first")

    def _conditions(self, place: Place) -> dict[Direction, Condition]:
        links: Iterable[Link]
        if isinstance(place, Link):
            links = [place]
        else:
            links = (names.link(place, other) for other in self._fabric.neighbours(place))
        return {way: self._board.condition(way) for link in links for way in directions(link)}

    @contextmanager
    def _changing(self, place: Place) -> Iterator[None]:
        """Around a change to the board at one place: apply what is new, and record it."""
        board, data_plane = self._board, self._data_plane
        with self._lock:
            began, before, denied = data_plane.now(), self._conditions(place), board.denied()
            yield
            after = self._conditions(place)
            changes = {way: (old, after[way]) for way, old in before.items() if old != after[way]}
            self._loss_changes.update(
                names.link(*way) for way, (old, new) in changes.items() if old.losses != new.losses
            )
            try:
                if changes:
                    data_plane.set_links(changes)
                if board.denied() != denied:
                    data_plane.set_denylist(board.denied())
            finally:
                self._fault_log.update(place, board.effects(place), began, data_plane.now())

    # Power

    def boot(self, switch: Node) -> None:
        """The only time that anything is written to a switch."""
        self._data_plane.power_on(switch)
        self._boots[switch] += 1
        self._data_plane.install(switch)
        self._installs[switch] += 1

    def _power_off(self, switch: Node) -> None:
        with suppress(MrclabError):  # it has just crashed, which loses this boot's counts
            self._earlier_counts[switch] = self._totals(switch)
            self._earlier_depths[switch] = self._depths(switch)
        self._data_plane.power_off(switch)

    def switch_crashed(self, switch: Node, how: str) -> bool:
        """False if it had been turned off anyway."""
        with self._power_locks[switch]:
            was_on = self._state(switch) not in POWERED_OFF
            if was_on:
                self._crash(switch, f"{switch} crashed: {how}")
            return was_on

    def _crash(self, switch: Node, text: str) -> None:
        with self._changing(switch):
            self._board.crash(switch)
        self.note(switch, "crash", text)
        self._data_plane.power_off(switch)

    def restart_if_crashed(self, switch: Place, wait: bool = True) -> None:
        """Its faults stay as they are."""
        with self._lock:
            if self._board.state(switch) == "crashed":
                self._board.begin_boot(switch)
        self._boot_if_due(switch, wait)

    def _boot_if_due(self, switch: Place, wait: bool = True) -> None:
        if not isinstance(switch, Node) or self._state(switch) != "booting":
            return
        if not wait:
            return self._data_plane.in_background(partial(self._boot_if_due, switch))
        with self._power_locks[switch]:
            if self._state(switch) != "booting":
                return  # another thread has booted it, or stopped it again
            try:
                self.boot(switch)
            except MrclabError as error:
                self._crash(switch, f"{switch} did not boot: {error}")
                raise
            with self._changing(switch):
                self._board.booted(switch)
            self.note(switch, "boot", f"{switch} booted, and has its tables")

    def _state(self, switch: Place) -> str:
        with self._lock:
            return self._board.state(switch)

    def _require_power(self, switch: Place) -> None:
        if (state := self._state(switch)) in POWERED_OFF:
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
                if self._state(switch) not in POWERED_OFF:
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


def held(manager: Service[FaultManager], listed: list[tuple[Fault, list[int]]]) -> list[Fault]:
    """Make faults, as the manager gives them, able to clear themselves."""

    def clear(ids: tuple[int, ...], wait: bool) -> None:
        manager.call(FaultManager.clear, ids, wait)

    return [fault._bound(tuple(ids), clear) for fault, ids in listed]


def inject(manager: Service[FaultManager], cause: Cause, needs_power: bool = False) -> Fault:
    number = manager.call(FaultManager.inject, cause, needs_power)
    return held(manager, [(Fault.of(cause, cause.senders), [number])])[0]
