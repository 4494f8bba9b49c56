"""The kinds of fault. Each is one class, which says what it does to a link and how it reads."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import ClassVar

from mrclab.common.units import format_share
from mrclab.topo.names import Link, Node

Direction = tuple[Node, Node]
"""From one end of a link to the other."""
Place = Node | Link
"""Where a fault can be."""


def directions(link: Link) -> tuple[Direction, Direction]:
    """Upwards, then downwards."""
    return (link.lower, link.upper), (link.upper, link.lower)


@dataclass(frozen=True)
class Condition:
    """Of one direction of a link. The defaults are those of a sound one."""

    carrier: bool = True
    loss: float = 0.0


DEAD = Condition(carrier=False, loss=1.0)
KINDS: dict[str, type["Cause"]] = {}


@dataclass(frozen=True)
class Cause:
    """What is injected. It is plain data, and gets its identity from the lab that takes it."""

    place: Place

    kind: ClassVar[str]
    wording: ClassVar[str]
    """What follows the place's name. It may use {loss} and {way}."""
    state: ClassVar[str] = ""
    """The state that it puts a switch in."""

    def __init_subclass__(cls) -> None:
        KINDS[cls.kind] = cls

    @property
    def senders(self) -> frozenset[Node]:
        """The ends of its link whose frames it acts on, or its switch."""
        return frozenset(self.place if isinstance(self.place, Link) else [self.place])

    @property
    def loss(self) -> float:
        """The share of frames that it drops."""
        return 1.0

    @property
    def setting(self) -> Hashable:
        """Of causes that share one, other than None, only the latest acts on a sender's frames."""
        return None

    @property
    def acts(self) -> bool:
        """Whether it harms a link. One that does not is neither listed nor recorded."""
        return True

    @property
    def news(self) -> tuple[str, str]:
        """The kind and the text of its line in the lab's timeline."""
        return "fault", f"{self.place} {self.wording}"

    def act_on(self, condition: Condition, sender: Node) -> Condition:
        """What it makes of one direction of its link, or of a link of its switch."""
        return condition


@dataclass(frozen=True)
class Cut(Cause):
    kind = "link_down"
    wording = "is down"

    def act_on(self, condition: Condition, sender: Node) -> Condition:
        return DEAD


@dataclass(frozen=True)
class Loss(Cause):
    share: float
    only_from: Node | None = None
    set_by: Hashable = None
    """Who set it, if it is to replace the losses that they set before. Others add to it."""
    is_control: bool = False
    """A share of 0 that stands where other runs have a loss, so that it marks the same phases."""

    kind = "link_loss"
    wording = "loses {loss} {way}"

    @property
    def senders(self) -> frozenset[Node]:
        return super().senders if self.only_from is None else frozenset([self.only_from])

    @property
    def loss(self) -> float:
        return self.share

    @property
    def setting(self) -> Hashable:
        return None if self.set_by is None else (self.kind, self.set_by)

    @property
    def acts(self) -> bool:
        return self.share > 0 or self.is_control

    @property
    def news(self) -> tuple[str, str]:
        way = f"of what {self.only_from} sends" if self.only_from else "each way"
        text = f"{self.place} loses {format_share(self.share)} {way}"
        return "fault" if self.share else "repair", text

    def act_on(self, condition: Condition, sender: Node) -> Condition:
        # Independent losses, written so that one alone, or a total one, comes out exactly.
        return replace(condition, loss=condition.loss + (1 - condition.loss) * self.share)


@dataclass(frozen=True)
class Stop(Cause):
    kind = "switch_stop"
    wording = "is stopped"
    state = "stopped"

    def act_on(self, condition: Condition, sender: Node) -> Condition:
        return DEAD


@dataclass(frozen=True)
class Hang(Cause):
    kind = "switch_hang"
    wording = "is hung"
    state = "hung"

    @property
    def news(self) -> tuple[str, str]:
        return "fault", f"{self.place} hangs: its links are up, but it forwards nothing"

    def act_on(self, condition: Condition, sender: Node) -> Condition:
        return replace(condition, loss=1.0) if sender == self.place else condition


@dataclass(frozen=True)
class Denial(Cause):
    """An entry of the denylist. It harms no link, but is done and undone as a fault is."""

    kind = "deny"
    wording = "is denied"

    @property
    def loss(self) -> float:
        return 0.0

    @property
    def acts(self) -> bool:
        return False

    @property
    def news(self) -> tuple[str, str]:
        return "deny", f"{self.place} is denied: hosts keep data off it"
