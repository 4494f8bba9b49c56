"""The lab's timeline: what happened, where, and why."""

from collections import deque
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

MAX_EVENTS = 4096


@dataclass(frozen=True)
class Event:
    """One line of a lab's timeline.

    >>> with Lab.start("tiny", sim=True) as lab:
    ...     fault = lab.link("p0l0", "p0s1").down()
    ...     [(event.kind, event.text) for event in lab.events()]
    [('fault', 'p0l0-p0s1 is down')]
    """

    time: float
    """Seconds since the lab started."""
    node: str
    """The host that reports it, or the switch or link that it happened to."""
    kind: str
    """fault, repair, boot, crash, deny, allow, retired, revived, moved, port or error."""
    text: str
    """All of it, in words."""
    details: dict[str, Any] = field(default_factory=dict)
    """For a path: `peer`, `plane`, `spine` and `reason`. For a port: `plane`."""
    subject: str = ""
    """What was retired, revived or moved, in words."""
    reason: str = ""
    """Why it was."""


class EventLog:
    """The latest events. A reader keeps a cursor: the count of events when it last looked."""

    def __init__(self) -> None:
        self._events: deque[Event] = deque(maxlen=MAX_EVENTS)
        self.count = 0

    def add(self, event: Event) -> None:
        self._events.append(event)
        self.count += 1

    def since(self, cursor: int) -> tuple[list[Event], int]:
        """The events after the cursor, and the new cursor."""
        # A cursor beyond the count is from before a restart.
        fresh = self.count - cursor if cursor <= self.count else self.count
        return list(islice(reversed(self._events), fresh))[::-1], self.count
