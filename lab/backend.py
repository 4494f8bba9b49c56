"""What a `Lab` needs from a live or a simulated fabric."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from mrclab.common.rpc import Service
from mrclab.host_agent.daemon.control import Control
from mrclab.lab.fault_manager import FaultManager
from mrclab.topo.fabric import Fabric
from mrclab.topo.names import Link, Node


class TappedFrame(NamedTuple):
    time: float
    link: Link
    upwards: bool
    """From the link's lower end to its upper end."""
    frame: bytes


class Tap(Protocol):
    """Frames as they cross some links."""

    missed: dict[Link, int]

    def read(self, last: bool = False) -> list[TappedFrame]:
        """What is new, in time order. The latest few may be held back until `last`."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Processes:
    """The live side of a lab's status. All of it is empty for a simulated lab."""

    pid: int | None = None
    p4runtime: dict[Node, str] = field(default_factory=dict)
    hosts_down: tuple[int, ...] = ()
    warnings: tuple[str, ...] = ()


class Backend(Protocol):
    name: str
    kind: str
    """bmv2, embedded or sim."""
    fabric: Fabric
    seed: int
    faults: Service[FaultManager]
    wall_clock_start: float
    """The Unix time of the lab's time zero."""

    def now(self) -> float: ...

    def advance(self, limit: float) -> None:
        """Let a little time pass, and not beyond `limit`."""

    def control(self, host: int) -> Service[Control]: ...

    def hosts_in_use(self) -> Iterable[int]:
        """Those that have an agent, which a simulated host gets on first use."""

    def processes(self) -> Processes: ...

    def tap(self, links: list[Link]) -> Tap: ...

    def command(self, node: Node, arguments: list[str]) -> list[str]:
        """The command line that runs a program on a node."""

    def close(self) -> None:
        """Let go of the lab, and end it if this handle owns it."""

    def shut_down(self) -> None: ...
