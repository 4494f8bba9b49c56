"""A live lab as a client sees it: sockets to its supervisor and its agents."""

import os
import select
import signal
import socket
import time
from collections.abc import Iterable
from contextlib import suppress

from mrclab.common import rpc
from mrclab.common.errors import BadInput, MrclabError
from mrclab.common.interrupts import uninterrupted
from mrclab.common.rpc import Service
from mrclab.host_agent.daemon.control import Control
from mrclab.lab.backend import Processes
from mrclab.lab.fault_manager import FaultManager
from mrclab.lab.live import tap
from mrclab.lab.live.folder import LabFolder, running_labs
from mrclab.lab.live.inside import agents
from mrclab.lab.live.inside.supervisor import Supervisor
from mrclab.lab.live.processes import python_command
from mrclab.lab.live.protocol import LabInfo
from mrclab.topo import names
from mrclab.topo.names import Link, Node

POLL_INTERVAL = 0.02
_ANSWER_TIMEOUT = 120.0
_GREETING_TIMEOUT = 15.0
_END_TIMEOUT = 60.0


@uninterrupted()
def end_lab(folder: LabFolder, gently: bool = True) -> bool:
    """Return when nothing of the lab is left, and say whether it was up."""
    pid = folder.first_process()
    with suppress(ProcessLookupError):
        if pid is not None:
            handle = os.pidfd_open(pid)
            with suppress(MrclabError):
                if gently:
                    _supervisor(folder, timeout=3).call(Supervisor.prepare_to_end)
            signal.pidfd_send_signal(handle, signal.SIGKILL)
            # The first process ends only after every other in its namespace.
            ended = select.poll()
            ended.register(handle, select.POLLIN)
            ended.poll(_END_TIMEOUT * 1000)
            os.close(handle)
    folder.remove_if_unused()
    return pid is not None


def _supervisor(folder: LabFolder, timeout: float) -> rpc.Client[Supervisor]:
    silence = f"the lab {folder.name} does not answer; wait, or end it with `mrclab down`"
    return folder.client("lab", silence, timeout)


class LiveBackend:
    def __init__(self, folder: LabFolder, lifeline: socket.socket | None = None) -> None:
        """With a `lifeline`, the lab belongs to this object."""
        pid = folder.first_process()
        if pid is None:
            others = ", ".join(lab.name for lab in running_labs())
            remedy = f"--lab picks from {others}" if others else "`mrclab up` starts one"
            raise BadInput(f"no lab named {folder.name} is up", remedy)
        self._pid = pid
        self._folder = folder
        self._lifeline = lifeline
        greeter = _supervisor(folder, _GREETING_TIMEOUT)
        self._plan: LabInfo = greeter.call(Supervisor.plan)
        greeter.close()
        self._supervisor = _supervisor(folder, _ANSWER_TIMEOUT)
        self._agents: dict[int, rpc.Client[Control]] = {}
        self.faults: Service[FaultManager] = self._supervisor
        self.name = folder.name
        self.kind = self._plan.kind
        self.fabric = self._plan.fabric
        self.seed = self._plan.seed
        self.wall_clock_start = self._plan.wall_clock_start
        self._addresses = {node: f"unix:{folder.socket(node)}" for node in self.fabric.switches()}

    def now(self) -> float:
        return time.monotonic() - self._plan.epoch

    def advance(self, limit: float) -> None:
        time.sleep(max(0.0, min(POLL_INTERVAL, limit - self.now())))

    def control(self, host: int) -> Service[Control]:
        if host not in self._agents:
            self._agents[host] = agents.connect(self._folder, host)
        return self._agents[host]

    def hosts_in_use(self) -> Iterable[int]:
        return range(self.fabric.host_count)

    def processes(self) -> Processes:
        hosts_down, warnings = self._supervisor.call(Supervisor.troubles)
        return Processes(self._pid, self._addresses, tuple(hosts_down), tuple(warnings))

    def tap(self, links: list[Link]) -> tap.LiveTap:
        # Every link has a switch at its upper end, and all switches share one namespace.
        recorder = python_command(tap.__name__)
        return tap.LiveTap(self.command(names.leaf(0, 0), recorder), links, self._plan.epoch)

    def command(self, node: Node, arguments: list[str]) -> list[str]:
        if not arguments or isinstance(arguments, str):
            raise BadInput("give the command as a list of words, such as ['ping', 'h5']")
        network = f"/proc/{self._pid}/root{self._supervisor.call(Supervisor.network_of, node)}"
        where = [str(self._pid), network, str(self._folder.path), str(node)]
        return [*python_command("mrclab.lab.live.enter"), *where, *arguments]

    def close(self) -> None:
        if self._lifeline:
            return self.shut_down()
        for client in (self._supervisor, *self._agents.values()):
            client.close()

    def shut_down(self) -> None:
        lifeline, self._lifeline = self._lifeline, None
        self.close()
        if self._folder.first_process() in (self._pid, None):
            end_lab(self._folder)
        if lifeline:
            lifeline.close()
