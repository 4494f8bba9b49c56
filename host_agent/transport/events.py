"""What the transport has to tell, a class for each. They leave by the queue `Nic.events`."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

from mrclab.common.events import Event
from mrclab.topo.routes import Route, describe, spine_of


class TransportEvent(Protocol):
    def for_timeline(self, host: str) -> Event: ...


@dataclass
class PortChanged:
    time: float
    plane: int
    up: bool

    def for_timeline(self, host: str) -> Event:
        text = f"port {self.plane} is {'up' if self.up else 'down'}"
        return Event(self.time, host, "port", text, {"plane": self.plane})


@dataclass
class QpFailed:
    time: float
    qp: int
    cause: str

    def for_timeline(self, host: str) -> Event:
        return Event(self.time, host, "error", f"QP {self.qp:#x} failed: {self.cause}")


@dataclass
class QpMoved:
    time: float
    route: Route
    reason: str

    def for_timeline(self, host: str) -> Event:
        subject = f"a QP to {describe(self.route)}"
        text = f"moved {subject}: {self.reason}"
        return Event(self.time, host, "moved", text, subject=subject, reason=self.reason)


@dataclass
class _PathEvent:
    kind: ClassVar[str]
    time: float
    peer: int
    plane: int
    route: Route
    reason: str

    def for_timeline(self, host: str) -> Event:
        subject, spine, reason = describe(self.route), spine_of(self.route), self.reason
        details = {"peer": f"h{self.peer}", "plane": self.plane, "spine": spine, "reason": reason}
        text = f"{self.kind} {subject}: {reason}"
        return Event(self.time, host, self.kind, text, details, subject, reason)


class PathRetired(_PathEvent):
    kind = "retired"


class PathRevived(_PathEvent):
    kind = "revived"
