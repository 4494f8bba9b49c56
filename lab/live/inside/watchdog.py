"""Looks after the lab itself: restarts processes that die, and notices what it cannot mend."""

import os
import time
from collections import defaultdict, deque
from collections.abc import Mapping
from contextlib import suppress

from mrclab.common.errors import MrclabError
from mrclab.host_agent.daemon.control import Management
from mrclab.host_agent.daemon.telemetry import HostStats, Telemetry
from mrclab.lab.fault_manager import FaultManager
from mrclab.lab.live.folder import LabFolder
from mrclab.lab.live.inside.data_plane import LiveDataPlane
from mrclab.lab.observe import overload
from mrclab.topo.fabric import Fabric
from mrclab.topo.names import Node

PATROL_INTERVAL = 0.25
MAX_LOG_BYTES = 1 << 20
_MAX_RESTARTS, _RESTART_PERIOD = 3, 30.0
_REVIEW_INTERVAL = 2.0


class Watchdog:
    def __init__(
        self, folder: LabFolder, fabric: Fabric, plant: LiveDataPlane, operator: FaultManager
    ) -> None:
        self._folder = folder
        self._fabric = fabric
        self._data_plane = plant
        self._faults = operator
        self._restarts: dict[Node, deque[float]] = defaultdict(lambda: deque(maxlen=_MAX_RESTARTS))
        self._stats: Mapping[int, HostStats] = {}
        self._overload = ""
        self._reviewed_at = 0.0
        self.hosts_down: set[Node] = set()

    def warnings(self) -> list[str]:
        deleted = [
            f"the veth pair of {link} has been deleted; `mrclab down` and `up` rebuild it"
            for link in sorted(self._data_plane.deleted_links)
        ]
        down = [
            f"the agent of {host} keeps dying; see `mrclab logs {host}`, then `down` and `up`"
            for host in sorted(self.hosts_down)
        ]
        return [
            *deleted,
            *down,
            *self._data_plane.network.warnings,
            *filter(None, [self._overload]),
        ]

    def patrol(self) -> None:
        for link in self._data_plane.network.deleted_links() - self._data_plane.deleted_links:
            self._data_plane.deleted_links = self._data_plane.deleted_links | {link}
            self._faults.note(link, "crash", f"the veth pair of {link} has been deleted")
        for switch, how in self._data_plane.switches.crashed().items():
            if self._faults.switch_crashed(switch, how) and self._may_restart(switch):
                self._faults.start_switch(switch, wait=False)
        for host, how in self._data_plane.agents.crashed().items():
            if host not in self.hosts_down:
                self._faults.note(host, "crash", f"the agent of {host} crashed: {how}")
                self.hosts_down = self.hosts_down | {host}
                with suppress(MrclabError, OSError):
                    self._restart_agent(host)
        if time.monotonic() - self._reviewed_at > _REVIEW_INTERVAL:
            self._reviewed_at = time.monotonic()
            self._cap_logs()
            with suppress(MrclabError):
                self._assess_load()

    def _may_restart(self, node: Node) -> bool:
        recent, now = self._restarts[node], time.monotonic()
        allowed = len(recent) < _MAX_RESTARTS or now - recent[0] > _RESTART_PERIOD
        recent.append(now)
        return allowed

    def _restart_agent(self, host: Node) -> None:
        agents = self._data_plane.agents
        if not self._may_restart(host):
            return
        for other in agents.alive():
            with agents.control(other) as control:
                control.call(Management.forget_peer, host.number)
        agents.start(host)
        agents.wait_for(host)
        with agents.control(host) as control:
            control.call(Management.set_denylist, self._faults.denied)
            if self._fabric.probing.enabled:
                control.call(Management.start_probing)
        self.hosts_down = self.hosts_down - {host}
        self._faults.note(host, "boot", f"the agent of {host} has been restarted")

    def _assess_load(self) -> None:
        stats = {}
        for host in self._data_plane.agents.alive():
            with self._data_plane.agents.control(host) as control:
                stats[host.number] = control.call(Telemetry.stats)
        self._overload = overload.assess(self._fabric, self._stats, stats).warning
        self._stats = stats

    def _cap_logs(self) -> None:
        for log in self._folder.path.glob("*.log"):
            with suppress(OSError):
                if log.stat().st_size > MAX_LOG_BYTES:
                    newest = log.read_bytes()[-MAX_LOG_BYTES // 2 :]
                    os.truncate(log, 0)
                    with log.open("ab") as stream:
                        stream.write(newest.partition(b"\n")[2])
