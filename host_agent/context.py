"""What all the parts of one host's transport share."""

from collections import Counter
from dataclasses import dataclass, field
from random import Random
from typing import Any, TypeVar

from mrclab.common import plugins
from mrclab.common.errors import BadInput
from mrclab.common.events import Event, EventLog
from mrclab.host_agent.congestion import CongestionControl, Pipe
from mrclab.host_agent.memory import Memory
from mrclab.host_agent.nscc import Nscc
from mrclab.host_agent.packets import NOMINAL_HEADER
from mrclab.host_agent.policy import PathPolicy, Spray
from mrclab.host_agent.timers import Timers
from mrclab.topo.fabric import Fabric
from mrclab.topo.frames import DATA_OVERHEAD
from mrclab.topo.names import Link, Node

T = TypeVar("T")

BEFORE_UDP = 94  # bytes of Ethernet and the two IPv6 headers


@dataclass
class PortCounters:
    frames_sent: int = 0
    frames_received: int = 0
    payload_sent: int = 0
    """Bytes, resends included."""
    payload_received: int = 0
    """Bytes placed in memory for the first time."""


@dataclass
class Counters:
    ports: dict[int, PortCounters]
    """By plane."""
    data_packets: int = 0
    retransmits: int = 0
    trimmed: int = 0
    """Of the packets that this host sent, those NACKed as trimmed."""
    marked: int = 0
    """Of the packets that this host sent, those SACKed as ECN-marked."""
    trims_received: int = 0
    timeouts: int = 0
    paths_retired: int = 0
    paths_revived: int = 0
    bad_frames: Counter[str] = field(default_factory=Counter)
    """By reason."""


class Port:
    """One plane's port. Data waits until `free_at`, as it would in a NIC."""

    __slots__ = ("byte_time", "counters", "free_at", "plane", "turn", "up")

    def __init__(self, plane: int, rate: float) -> None:
        self.plane = plane
        self.byte_time = 8 / rate
        self.up = True
        self.free_at = 0.0
        self.turn = 0
        self.counters = PortCounters()


class Context:
    def __init__(self, fabric: Fabric, host: int, seed: int = 0, jitter: float = 0.0) -> None:
        self.fabric = fabric
        self.host = host
        self.timers = Timers.of(fabric, jitter)
        self.rng = Random(f"{seed}/h{host}")
        self.memory = Memory(self.rng)
        self.ports = {plane: Port(plane, rate) for plane, rate in fabric.port_rates(host).items()}
        self.counters = Counters({plane: port.counters for plane, port in self.ports.items()})
        self.events = EventLog()
        self.denied: set[Node | Link] = set()
        self.outbox: list[tuple[int, bytes]] = []
        self.path_policy, self.congestion_control = algorithms(fabric)

    def send(self, plane: int, frame: bytes, now: float) -> None:
        port = self.ports[plane]
        if port.up:
            if port.free_at < now - self.timers.catch_up:
                port.free_at = now - self.timers.catch_up
            port.free_at += len(frame) * port.byte_time
            port.counters.frames_sent += 1
            self.outbox.append((plane, frame))

    def log(self, now: float, kind: str, text: str, **details: Any) -> None:
        self.events.add(Event(now, f"h{self.host}", kind, text, details))

    def pipe(self, bits_per_second: float) -> Pipe:
        mtu = self.fabric.mtu
        packet_size = mtu + DATA_OVERHEAD - BEFORE_UDP + NOMINAL_HEADER
        trimming = self.fabric.queue.trimming and self.fabric.transport.kind == "mrc"
        return Pipe(packet_size, mtu, bits_per_second / 8, self.timers.base_rtt, trimming)


def algorithms(fabric: Fabric) -> tuple[type[PathPolicy], type[CongestionControl]]:
    """The classes that a fabric names. This runs the user's file, if it names one."""
    policies = {"spray": Spray, "random": PathPolicy}
    controls = {"nscc": Nscc, "fixed": CongestionControl}
    return (
        _resolve(fabric.transport.path_policy, policies, PathPolicy),
        _resolve(fabric.transport.congestion_control, controls, CongestionControl),
    )


def _resolve(reference: str, built_in: dict[str, type[T]], base: type[T]) -> type[T]:
    found = built_in.get(reference) or plugins.load(reference)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise BadInput(f"{reference} must be a subclass of mrclab.lab.{base.__name__}")
    return found
