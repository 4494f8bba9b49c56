"""The kinds of fault. Each is one class, which says what it does to a link and how it reads."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import ClassVar

from mrclab.common.units import format_share
from mrclab.topo.evs import ev_name
from mrclab.topo.names import Link, Node

Direction = tuple[Node, Node]
"""From one end of a link to the other."""
Place = Node | Link
"""Where a fault can be."""


def directions(link: Link) -> tuple[Direction, Direction]:
    """Upwards, then downwards."""
    return (link.lower, link.upper), (link.upper, link.lower)


def on_ev(ev: int | None) -> str:
    """The end of a sentence about a fault that may be limited to one EV."""
    return "" if ev is None else f", on the EV {ev_name(ev)} only"


@dataclass(frozen=True)
class Condition:
    """Of one direction of a link. The defaults are those of a sound one."""

    carrier: bool = True
    loss: float = 0.0
    ev_losses: tuple[tuple[int, float], ...] = ()
    """Further shares that are lost, each of the frames with one EV."""

    @property
    def losses(self) -> tuple[float, tuple[tuple[int, float], ...]]:
        """All that says which frames it drops."""
        return self.loss, self.ev_losses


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
    def ev(self) -> int | None:
        """The one EV whose frames it acts on, or None for all."""
        return None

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
    only_ev: int | None = None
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
    def ev(self) -> int | None:
        return self.only_ev

    @property
    def setting(self) -> Hashable:
        return None if self.set_by is None else (self.kind, self.set_by, self.ev)

    @property
    def acts(self) -> bool:
        return self.share > 0 or self.is_control

    @property
    def news(self) -> tuple[str, str]:
        way = f"of what {self.only_from} sends" if self.only_from else "each way"
        text = f"{self.place} loses {format_share(self.share)} {way}{on_ev(self.ev)}"
        return "fault" if self.share else "repair", text

    def act_on(self, condition: Condition, sender: Node) -> Condition:
        if self.ev is not None:
            return replace(condition, ev_losses=(*condition.ev_losses, (self.ev, self.share)))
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
