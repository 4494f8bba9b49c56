"""The process that builds a live lab and then serves it. It runs inside the lab's namespaces.

Usage: FOLDER LISTENER LIFELINE. The lifeline is a socket to whoever started the lab: the order
comes down it and progress goes up it, and if it closes without a release, the lab ends.
"""

import os
import resource
import shutil
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from mrclab.common import rpc
from mrclab.common.errors import MachineCannot, MrclabError
from mrclab.host_agent.daemon.control import Management
from mrclab.lab.fault_manager import FaultManager
from mrclab.lab.live.folder import LabFolder
from mrclab.lab.live.inside.data_plane import LiveDataPlane
from mrclab.lab.live.inside.watchdog import PATROL_INTERVAL, Watchdog
from mrclab.lab.live.processes import START_TIMEOUT
from mrclab.lab.live.protocol import LabInfo, LaunchRequest
from mrclab.topo import names
from mrclab.topo.names import Node

_PARALLEL_BOOTS = 16


class Supervisor(FaultManager):
    """A live lab's operator, with what clients need to know of its processes."""

    def __init__(
        self, folder: LabFolder, order: LaunchRequest, report: Callable[[str], None]
    ) -> None:
        self._folder = folder
        self._plan = order.plan
        fabric = self._fabric = order.plan.fabric
        self._closing = False
        report(f"making {fabric.host_count} hosts and their links")
        self._live = LiveDataPlane(folder, order)
        self._live.network.wire()
        self._write_hosts_file()
        super().__init__(fabric, self._live)
        self._watchdog = Watchdog(folder, fabric, self._live, self)
        for host in fabric.hosts():
            self._live.agents.start(host)
        with ThreadPoolExecutor(_PARALLEL_BOOTS) as pool:
            for done, _ in enumerate(pool.map(self.boot, fabric.switches()), 1):
                report(f"booting switches: {done} of {fabric.switch_count}")
        report("checking every link")
        self._check_links()
        self.note(folder.name, "boot", f"{fabric.switch_count} switches booted")

    def _write_hosts_file(self) -> None:
        lines = [
            f"{address} {host}\n"
            for host in self._fabric.hosts()
            for address in (
                names.host_ipv4(host.number),
                names.address_text(names.host_address(host.number)),
            )
        ]
        machines = Path("/etc/hosts").read_bytes() if Path("/etc/hosts").exists() else b""
        self._folder.hosts_file.write_bytes("".join(lines).encode() + machines)

    def _check_links(self) -> None:
        """Return once a probe has crossed every link both ways, which proves every path."""
        give_up = time.monotonic() + START_TIMEOUT / 2
        for host in self._fabric.hosts():
            self._live.agents.wait_for(host)
            with self._live.agents.control(host) as control:
                while silent := control.call(Management.probe_unproven):
                    if time.monotonic() > give_up:
                        raise MachineCannot(
                            f"no probe of {host} came back on plane {silent[0][0]}",
                            "check the P4 program, or try the other kind of --switch",
                        )
                    time.sleep(0.005)
        for host in self._fabric.hosts() if self._fabric.probing.enabled else ():
            with self._live.agents.control(host) as control:
                control.call(Management.start_probing)

    def plan(self) -> LabInfo:
        return self._plan

    def troubles(self) -> tuple[list[int], list[str]]:
        """The hosts that have no agent, and warnings for the user."""
        return sorted(host.number for host in self._watchdog.hosts_down), self._watchdog.warnings()

    def network_of(self, node: Node) -> str:
        """The file of a node's network namespace, as seen inside the lab."""
        descriptor = self._live.network.namespaces.get(node)
        return "/proc/1/ns/net" if descriptor is None else f"/proc/{os.getpid()}/fd/{descriptor}"

    def prepare_to_end(self) -> None:
        self._closing = True
        self._live.switches.close()

    def run(self, listener: socket.socket) -> NoReturn:
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()
        while True:
            time.sleep(PATROL_INTERVAL)
            try:
                if not self._closing:
                    self._watchdog.patrol()
            except Exception:
                with suppress(OSError):
                    traceback.print_exc()

    def _accept(self, listener: socket.socket) -> None:
        while True:
            threading.Thread(
                target=rpc.serve, args=[listener.accept()[0], self], daemon=True
            ).start()


def _end_unless_released(lifeline: socket.socket, folder: LabFolder) -> None:
    with suppress(OSError):
        if lifeline.recv(1):
            return
    _end(folder)


def _end(folder: LabFolder) -> NoReturn:
    shutil.rmtree(folder.path, ignore_errors=True)
    os._exit(1)


def main() -> None:
    path, listener_number, lifeline_number = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    folder = LabFolder(path.name, path.parent)
    listener, lifeline = (
        socket.socket(fileno=listener_number),
        socket.socket(fileno=lifeline_number),
    )
    listener.set_inheritable(False)
    lifeline.set_inheritable(False)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))
    try:
        order = rpc.read_message(lifeline, bytearray())
    except OSError:
        _end(folder)
    ender = threading.Thread(target=_end_unless_released, args=[lifeline, folder], daemon=True)
    ender.start()

    def tell(kind: str, content: object) -> None:
        with suppress(OSError):
            lifeline.sendall(rpc.encode((kind, content)))

    try:
        supervisor = Supervisor(folder, order, lambda step: tell("progress", step))
    except (MrclabError, OSError) as error:
        cannot = MachineCannot(f"the lab could not be built: {error}", "see `mrclab doctor`")
        tell("error", error if isinstance(error, MrclabError) else cannot)
        ender.join()
    else:
        tell("ready", None)
        supervisor.run(listener)


if __name__ == "__main__":
    main()
