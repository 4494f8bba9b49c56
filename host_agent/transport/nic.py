"""The device that a host's transport runs on: ports, memory, timers, counters and ways out."""

from collections import Counter, deque
from dataclasses import dataclass, field
from random import Random

from mrclab.host_agent.transport.events import TransportEvent
from mrclab.host_agent.transport.memory import Memory
from mrclab.host_agent.transport.send_log import SendLog
from mrclab.host_agent.transport.timers import Timeouts, TimerTable
from mrclab.host_agent.wire.packets import Packet
from mrclab.host_agent.wire.template import HeaderTemplate
from mrclab.topo.fabric import Fabric, forwarding_of
from mrclab.topo.sizing import nscc_in_seconds


@dataclass
class PortCounters:
    """Of one port, since its agent started."""

    frames_sent: int = 0
    """Of any kind, probes included."""
    frames_received: int = 0
    """Of any kind, bad ones included."""
    payload_sent: int = 0
    """Bytes, resends included."""
    payload_received: int = 0
    """Bytes placed in memory for the first time."""


@dataclass
class Counters:
    """Of one host, since its agent started."""

    ports: dict[int, PortCounters]
    """By plane."""
    data_packets: int = 0
    """Sent, resends included."""
    retransmits: int = 0
    """Data packets sent again."""
    trimmed: int = 0
    """Of the packets that this host sent, those NACKed as trimmed."""
    marked: int = 0
    """Of the packets that this host sent, those SACKed as ECN-marked."""
    trims_received: int = 0
    """Packets that reached this host without their payload."""
    timeouts: int = 0
    """How often a QP's retry timer went off."""
    paths_retired: int = 0
    """How often a path was assumed bad."""
    paths_revived: int = 0
    """How often probes brought one back."""
    bad_frames: Counter[str] = field(default_factory=Counter)
    """By reason."""


@dataclass(slots=True)
class Port:
    """One plane's port. Data waits until `free_at`, as it would in a NIC."""

    plane: int
    byte_time: float
    up: bool = True
    free_at: float = 0.0
    counters: PortCounters = field(default_factory=PortCounters)


class Nic:
    """The parts of the transport hand it frames and events, and the agent takes them away."""

    def __init__(self, fabric: Fabric, host: int, seed: int = 0, jitter: float = 0.0) -> None:
        self.fabric = fabric
        self.forwarding = forwarding_of(fabric)
        self.timeouts = Timeouts.of(fabric, jitter)
        self.dscp = dscp = fabric.dscp
        is_mrc = fabric.transport.kind == "mrc"
        self.trimming = is_mrc and fabric.queue.trimming
        """Whether switches trim this host's data."""
        self.data_dscp = dscp.trimmable if self.trimming else dscp.no_trim  # table 7-7
        self.resend_dscp = dscp.trimmable_retx if is_mrc else dscp.no_trim
        self.nscc = nscc_in_seconds(fabric)
        self.host = host
        self.rng = Random(f"{seed}/h{host}")
        self.memory = Memory(self.rng)
        self.ports = {p: Port(p, 8 / rate) for p, rate in fabric.port_rates(host).items()}
        self.counters = Counters({plane: port.counters for plane, port in self.ports.items()})
        self.timers = TimerTable()
        self.events: deque[TransportEvent] = deque()
        self.send_log: SendLog | None = None
        self._frames: list[tuple[int, bytes]] = []

    def set_carrier(self, plane: int, up: bool) -> None:
        self.ports[plane].up = up

    def send(self, path: HeaderTemplate, packet: Packet, dscp: int, now: float) -> None:
        self.send_frame(path.plane, path.frame(packet, dscp), now)

    def send_frame(self, plane: int, frame: bytes, now: float) -> None:
        port = self.ports[plane]
        if port.up:
            if port.free_at < now - self.timeouts.catch_up:
                port.free_at = now - self.timeouts.catch_up
            port.free_at += len(frame) * port.byte_time
            port.counters.frames_sent += 1
            self._frames.append((plane, frame))

    def take_frames(self) -> list[tuple[int, bytes]]:
        """Those sent since the last call, each with its plane."""
        frames, self._frames = self._frames, []
        return frames
