"""The simulated fabric. Only the hosts, switches and wires that traffic touches are built."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from random import Random

from mrclab.common.errors import BadInput
from mrclab.controller.clock import ticks_per_second
from mrclab.controller.depths import DepthScale, Histogram, keeps_depths
from mrclab.controller.entries import PORT_COUNTERS, Boot
from mrclab.controller.readings import CountedEntry, CounterCells
from mrclab.host_agent.agent import Agent
from mrclab.host_agent.daemon.control import Management
from mrclab.lab import programs
from mrclab.lab.fault_manager import Changes
from mrclab.lab.faults import Direction
from mrclab.lab.faults.board import FaultBoard
from mrclab.lab.sim.clock import Clock
from mrclab.lab.sim.nodes import SimHost, SimSwitch
from mrclab.lab.sim.wire import Wire
from mrclab.p4.program import read_program
from mrclab.softswitch import Pipeline
from mrclab.topo import names
from mrclab.topo.fabric import Fabric
from mrclab.topo.names import Link, Node

MAX_HOSTS_IN_USE = 4096


class SimNetwork:
    """The `DataPlane` of a simulated lab."""

    def __init__(self, fabric: Fabric, seed: int, board: FaultBoard) -> None:
        self._board = board
        self._fabric = fabric
        self._seed = seed
        self._program = programs.translate(fabric)
        self._ticks_per_second = ticks_per_second(fabric)
        self._scale = DepthScale.of(fabric) if keeps_depths(read_program(fabric.program)) else None
        self._rng = Random(f"{seed}/links")
        self.clock = Clock()
        self.hosts: dict[int, SimHost] = {}
        self._switches: dict[Node, SimSwitch] = {}
        self._wires: dict[Direction, Wire] = {}
        self._programmed: set[Node] = set()
        self.frame_hops = 0

    def host(self, number: int) -> SimHost:
        if number not in self.hosts:
            if len(self.hosts) >= MAX_HOSTS_IN_USE:
                cause = f"at most {MAX_HOSTS_IN_USE} simulated hosts can be in use"
                raise BadInput(cause, "use fewer")
            self.hosts[number] = self._new_host(number)
        return self.hosts[number]

    def host_to_read(self, number: int) -> SimHost:
        """For a host that is not in use, a stand-in: looking must not put it into use."""
        return self.hosts.get(number) or self._new_host(number)

    def _new_host(self, number: int) -> SimHost:
        node, agent = names.host(number), Agent(self._fabric, number, self._seed)
        agent.endpoint.set_denylist(self._board.denied())
        for plane in agent.nic.ports:
            uplink = node, self._fabric.leaf_of(number, plane)
            agent.nic.set_carrier(plane, self._board.condition(uplink).carrier)
        return SimHost(self.clock, agent, partial(self.wire, node))

    def _switch(self, node: Node) -> SimSwitch:
        """Boot it for its first frame."""
        self._switches[node] = self._new_switch(node, seed=self._rng.getrandbits(63))
        return self._switches[node]

    def _new_switch(self, node: Node, seed: int) -> SimSwitch:
        boot = Boot(self._fabric, node, 1 / self._ticks_per_second)
        pipeline = Pipeline(self._program, seed, self._ticks_per_second)
        return SimSwitch(self.clock, boot, pipeline, partial(self.wire, node), self._scale)

    def wire(self, sender: Node, receiver: Node) -> Wire:
        if (sender, receiver) not in self._wires:
            arrive = self._arrive_at_host if receiver.is_host else self._arrive_at_switch
            condition = self._board.condition((sender, receiver))
            self._wires[sender, receiver] = Wire(
                self.clock,
                self._rng,
                byte_time=8 / self._fabric.rate(sender, receiver),
                delay=self._fabric.link_delay,
                deliver=partial(arrive, sender, receiver),
                high_priority=self._fabric.dscp.high_priority,
                loss=condition.loss,
                ev_losses=condition.ev_losses,
            )
        return self._wires[sender, receiver]

    def _arrive_at_host(self, sender: Node, receiver: Node, frame: bytes) -> None:
        (self.hosts.get(receiver.number) or self.host(receiver.number)).receive(sender.plane, frame)

    def _arrive_at_switch(self, sender: Node, receiver: Node, frame: bytes) -> None:
        switch = self._switches.get(receiver)
        if switch or receiver in self._programmed:
            self.frame_hops += 1
            (switch or self._switch(receiver)).receive(sender, frame)

    def in_flight(self) -> Counter[Direction]:
        """The frames that are queued for each wire, or on it."""
        pending = Counter(self.clock.pending())
        return Counter({way: w.queued + pending[w.deliver] for way, w in self._wires.items()})

    def now(self) -> float:
        return self.clock.now

    def set_links(self, changes: Changes) -> None:
        for direction, (_, new) in changes.items():
            if wire := self._wires.get(direction):
                wire.loss, wire.ev_losses = new.losses
        for (sender, receiver), (old, new) in changes.items():
            if sender.is_host and sender.number in self.hosts and new.carrier != old.carrier:
                self.hosts[sender.number].set_port(receiver.plane, new.carrier)

    def power_on(self, switch: Node) -> None:
        self.power_off(switch)

    def install(self, switch: Node) -> None:
        self._programmed.add(switch)

    def power_off(self, switch: Node) -> None:
        self._programmed.discard(switch)
        self._switches.pop(switch, None)

    def read_counters(self, switch: Node) -> CounterCells:
        if switch in self._switches:
            return self._switches[switch].counters()
        return {name: {} for name in (*PORT_COUNTERS, "dropped")}

    def read_entries(self, switch: Node) -> list[CountedEntry]:
        return (self._switches.get(switch) or self._new_switch(switch, seed=0)).entries()

    def read_depths(self, switch: Node) -> dict[Direction, Histogram]:
        return self._switches[switch].depths() if switch in self._switches else {}

    def set_denylist(self, places: list[Node | Link]) -> None:
        for host in self.hosts.values():
            host.call(Management.set_denylist, places)

    def in_background(self, work: Callable[[], None]) -> None:
        work()
