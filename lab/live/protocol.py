"""What a live lab's clients and its supervisor know of each other.

Clients name the supervisor's methods by `Supervision`, so that they import neither gRPC nor
Mininet.
"""

from typing import NamedTuple, Protocol

from mrclab.lab.backend import LabInfo
from mrclab.p4.program import CompiledProgram
from mrclab.topo.names import Node


class LaunchRequest(NamedTuple):
    """The program goes along, so that editing its folder does not change what a reboot installs."""

    info: LabInfo
    program: CompiledProgram


class Supervision(Protocol):
    def info(self) -> LabInfo: ...

    def troubles(self) -> tuple[list[int], list[str]]:
        """The hosts that have no agent, and warnings for the user."""

    def network_of(self, node: Node) -> str:
        """The file of a node's network namespace, as seen inside the lab."""

    def prepare_to_end(self) -> None:
        """Restart nothing more, and close what is slow to kill."""
