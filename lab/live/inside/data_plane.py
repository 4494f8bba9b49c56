"""The real links, switches and agents that a live lab's fault manager acts on."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from mrclab.common.errors import BadInput, MrclabError
from mrclab.controller import depths
from mrclab.controller.client import SwitchClient
from mrclab.controller.entries import DROP_REASONS, MICROSECOND, PORT_COUNTERS, Boot, switch_entries
from mrclab.controller.readings import CountedEntry, CounterCells
from mrclab.host_agent.daemon.control import Management
from mrclab.lab.fault_manager import Changes
from mrclab.lab.faults import Direction
from mrclab.lab.live.folder import LabFolder
from mrclab.lab.live.inside.network import Network
from mrclab.lab.live.inside.processes import Agents
from mrclab.lab.live.inside.switches import Bmv2Switches, EmbeddedSwitches, bmv2_complaint
from mrclab.lab.live.protocol import LaunchRequest
from mrclab.topo import names
from mrclab.topo.names import Link, Node


class LiveDataPlane:
    def __init__(self, folder: LabFolder, request: LaunchRequest) -> None:
        self._folder = folder
        self._info, self._program = request
        self._fabric = self._info.fabric
        is_bmv2 = self._info.kind == "bmv2"
        self.switches = Bmv2Switches(folder) if is_bmv2 else EmbeddedSwitches(folder)
        self.network = Network(self._fabric)
        self.agents = Agents(folder, self._info, self.network.namespaces)

    def now(self) -> float:
        return time.monotonic() - self._info.epoch

    def set_links(self, changes: Changes) -> None:
        losses = {way: new for way, (old, new) in changes.items() if new.losses != old.losses}
        carriers = {
            names.link(sender, receiver): new.carrier
            for (sender, receiver), (old, new) in changes.items()
            if sender.is_host and new.carrier != old.carrier
        }
        self.network.set_links(losses, carriers)

    def _ports(self, switch: Node) -> dict[int, str]:
        return {
            self._fabric.port(switch, neighbour): names.interface(switch, neighbour)
            for neighbour in self._fabric.neighbours(switch)
            if names.link(switch, neighbour) not in self.network.known_deleted
        }

    def _client(self, switch: Node) -> SwitchClient:
        address = self._folder.p4runtime(switch)
        return SwitchClient(str(switch), address, self._fabric.device_id(switch), self._program)

    def power_on(self, switch: Node) -> None:
        self.switches.start(switch, self._fabric.device_id(switch), self._ports(switch))

    def install(self, switch: Node) -> None:
        try:
            entries = switch_entries(Boot(self._fabric, switch, MICROSECOND))
            if depths.keeps_depths(self._program):
                entries += depths.DepthScale.of(self._fabric).entries(entries)
            with self._client(switch) as client:
                client.install(entries)
        except MrclabError:
            if complaint := bmv2_complaint(self._folder, switch):
                remedy = "compile it again, with a p4c that suits this BMv2"
                raise BadInput(f"{switch} cannot run the program ({complaint})", remedy) from None
            raise

    def power_off(self, switch: Node) -> None:
        self.switches.stop(switch)

    def read_counters(self, switch: Node) -> CounterCells:
        ports = [self._fabric.port(switch, other) for other in self._fabric.neighbours(switch)]
        wanted = dict.fromkeys(PORT_COUNTERS, ports) | {"dropped": list(range(len(DROP_REASONS)))}
        with self._client(switch) as client:
            return client.read_counters(wanted)

    def read_entries(self, switch: Node) -> list[CountedEntry]:
        with self._client(switch) as client:
            return client.read_entries()

    def read_depths(self, switch: Node) -> dict[Direction, depths.Histogram]:
        if not depths.keeps_depths(self._program):
            return {}
        ends = {self._fabric.port(switch, end): end for end in self._fabric.neighbours(switch)}
        with self._client(switch) as client:
            found = depths.read_histograms(
                list(ends), lambda at: client.read_counters({depths.COUNTER: at})[depths.COUNTER]
            )
        return {(switch, ends[port]): counts for port, counts in found.items()}

    def set_denylist(self, places: list[Node | Link]) -> None:
        for control in self.agents.alive().values():
            control.call(Management.set_denylist, places)

    def in_background(self, work: Callable[[], None]) -> None:
        def run() -> None:
            with suppress(MrclabError):  # the fault manager has put it on the timeline
                work()

        threading.Thread(target=run, daemon=True).start()
