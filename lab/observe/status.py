"""A lab's state at a glance, in the shape of `mrclab status --json`."""

from dataclasses import dataclass

from mrclab.lab.backend import Backend
from mrclab.lab.fault_manager import FaultManager
from mrclab.lab.faults import Fault
from mrclab.topo import names


@dataclass(frozen=True)
class HostStatus:
    name: str
    state: str
    """running, or crashed."""
    address: str
    ipv4: str


@dataclass(frozen=True)
class SwitchStatus:
    name: str
    state: str
    """running, stopped, hung, booting or crashed."""
    boots: int
    installs: int
    p4runtime: str | None
    device_id: int


@dataclass(frozen=True)
class LabStatus:
    name: str
    switch: str
    pid: int | None
    uptime: float
    hosts: list[HostStatus]
    switches: list[SwitchStatus]
    injected: list[Fault]
    denied: list[str]
    warnings: list[str]

    @classmethod
    def of(cls, backend: Backend) -> "LabStatus":
        fabric, overview, processes = (
            backend.fabric,
            backend.faults.call(FaultManager.overview),
            backend.processes(),
        )
        hosts = [
            HostStatus(
                str(host),
                "crashed" if host.number in processes.hosts_down else "running",
                names.address_text(names.host_address(host.number)),
                names.host_ipv4(host.number),
            )
            for host in fabric.hosts()
        ]
        switches = [
            SwitchStatus(
                str(node), record.state, record.boots, record.installs,
                processes.p4runtime.get(node), fabric.device_id(node),
            )
            for node, record in overview.switches.items()
        ]  # fmt: skip
        return cls(
            backend.name, backend.kind, processes.pid, backend.now(), hosts, switches,
            overview.injected, overview.denied, list(processes.warnings),
        )  # fmt: skip
