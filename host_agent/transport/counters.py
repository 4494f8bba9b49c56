"""What a host counts."""

from collections import Counter
from dataclasses import dataclass, field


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
    cnps_received: int = 0
    """RoCEv2's congestion notifications."""
    ip_drops: Counter[str] = field(default_factory=Counter)
    """Programs' packets that the agent or the host's kernel dropped, by reason."""

    @property
    def payload_received(self) -> int:
        """Bytes placed in memory for the first time, from all its ports."""
        return sum(port.payload_received for port in self.ports.values())
