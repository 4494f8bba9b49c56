"""The interface of congestion control. Subclass `CongestionControl` to write your own."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pipe:
    """What a congestion control is told about the way to its peer. Sizes are in bytes."""

    packet_size: int
    """The nominal size of a full packet."""
    mtu: int
    rate: float
    """Bytes a second, over all the planes in use."""
    base_rtt: float
    trimming: bool

    @property
    def bdp(self) -> float:
        return self.rate * self.base_rtt


@dataclass(slots=True)
class Feedback:
    """What one SACK says."""

    now: float
    new_bytes: int
    """Bytes that have arrived since the last SACK."""
    rtt: float
    marked: bool
    in_flight: int
    penalty: int = 0
    """The receiver's back-pressure, from 0 to 127."""
    restore_window: bool = False


class CongestionControl:
    """Decides how many bytes may be in flight to one peer, by setting `window`.

    Left as it is, it keeps a window of 1.5 round trips: the built-in `fixed`.
    One packet may always be in flight, whatever the window.
    """

    def __init__(self, pipe: Pipe) -> None:
        self.pipe = pipe
        self.window: float = 1.5 * pipe.bdp

    def on_sack(self, feedback: Feedback) -> None:
        """A SACK arrived."""

    def on_trim(self, now: float, size: int, in_flight: int) -> None:
        """A switch trimmed a packet of this size."""

    def on_loss(self, now: float, size: int, in_flight: int) -> None:
        """A packet of this size was lost, or the receiver had no room for it."""
