"""The processes of the host agents."""

import pickle
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from mrclab.common import rpc
from mrclab.host_agent.daemon.control import Control
from mrclab.lab.live import processes
from mrclab.lab.live.folder import LabFolder
from mrclab.lab.live.namespaces import in_network
from mrclab.lab.live.protocol import LabInfo
from mrclab.topo.names import Node

AGENT_TIMEOUT = 30.0


def connect(folder: LabFolder, host: int) -> rpc.Client[Control]:
    silence = f"the agent of h{host} has died or hangs; see `mrclab status --events`"
    return folder.client(f"h{host}", silence, AGENT_TIMEOUT)


class Agents:
    def __init__(self, folder: LabFolder, plan: LabInfo, namespaces: dict[Node, int]) -> None:
        self._folder = folder
        self._plan = plan
        self._namespaces = namespaces
        self._running: dict[Node, subprocess.Popen[bytes]] = {}

    def start(self, host: Node) -> None:
        command, plan = [sys.executable, "-m", "mrclab.host_agent.daemon.process"], self._plan
        with in_network(self._namespaces[host]):
            process = processes.spawn(self._folder, host, command, stdin=subprocess.PIPE)
        self._running[host] = process
        assert process.stdin
        with suppress(BrokenPipeError), process.stdin as settings:
            address = self._folder.socket(host)
            pickle.dump((plan.fabric, host.number, plan.seed, plan.epoch, address), settings)

    def wait_for(self, host: Node) -> None:
        processes.wait_until_listening(self._folder, host, self._running[host])

    @contextmanager
    def control(self, host: Node) -> Iterator[rpc.Service[Control]]:
        client = connect(self._folder, host.number)
        try:
            yield client
        finally:
            client.close()

    def alive(self) -> Iterable[Node]:
        return [host for host, process in list(self._running.items()) if process.poll() is None]

    def crashed(self) -> dict[Node, str]:
        return processes.ended({host: each.poll() for host, each in self._running.copy().items()})
