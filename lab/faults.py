"""The faults in force, and what they mean for each direction of each link."""

from dataclasses import dataclass

from mrclab.common.units import format_share
from mrclab.topo import names
from mrclab.topo.names import Link, Node

Direction = tuple[Node, Node]
"""From one end of a link to the other."""

_INJECTED_STATES = {"stopped": "switch_stop", "hung": "switch_hang"}
_POWERED_OFF = ("stopped", "booting", "crashed")


@dataclass(frozen=True)
class Fault:
    """A fault that has been injected, and is in force.

    >>> with Lab.start("tiny", sim=True) as lab:
    ...     lab.link("p0l0", "p0s1").loss("20%")
    ...     [(fault.kind, str(fault)) for fault in lab.injected]
    [('link_loss', 'p0l0-p0s1 loses 20% each way')]
    """

    kind: str
    """link_down, link_loss, switch_stop or switch_hang."""
    nodes: tuple[str, ...]
    """One switch, or the two ends of a link."""
    loss: float = 1.0
    """The share of frames that it drops, from 0 to 1."""
    one_way: bool = False
    """Only from the first node to the second."""

    def __str__(self) -> str:
        if self.kind != "link_loss":
            state = {"link_down": "down", "switch_stop": "stopped", "switch_hang": "hung"}
            return f"{'-'.join(self.nodes)} is {state[self.kind]}"
        way = f"from {self.nodes[0]} to {self.nodes[1]}" if self.one_way else "each way"
        return f"{'-'.join(self.nodes)} loses {format_share(self.loss)} {way}"


def directions(link: Link) -> tuple[Direction, Direction]:
    """Upwards, then downwards."""
    return (link.lower, link.upper), (link.upper, link.lower)


class FaultBoard:
    """Faults overlap: a link that is repaired stays dead while one of its switches is off."""

    def __init__(self) -> None:
        self._links_down: set[Link] = set()
        self._losses: dict[Direction, float] = {}
        self.switch_states: dict[Node, str] = {}
        """running, stopped, hung, booting or crashed. A switch that is not here is running."""

    def cut(self, link: Link) -> None:
        self._links_down.add(link)

    def set_loss(self, direction: Direction, loss: float) -> None:
        self._losses[direction] = loss

    def clear(self, link: Link) -> None:
        self._links_down.discard(link)
        self._losses |= dict.fromkeys(directions(link), 0.0)

    def set_state(self, switch: Node, state: str) -> None:
        self.switch_states[switch] = state

    def state(self, switch: Node) -> str:
        return self.switch_states.get(switch, "running")

    def is_powered(self, node: Node) -> bool:
        return self.state(node) not in _POWERED_OFF

    def has_carrier(self, link: Link) -> bool:
        return link not in self._links_down and all(map(self.is_powered, link))

    def loss(self, link: Link, direction: Direction) -> float:
        sender, _ = direction
        if not self.has_carrier(link) or self.state(sender) == "hung":
            return 1.0
        return self._losses.get(direction, 0.0)

    def faulty_links(self) -> set[Link]:
        """Those with a fault of their own."""
        return self._links_down | {names.link(*way) for way, loss in self._losses.items() if loss}

    def injected(self) -> list[Fault]:
        faults = [Fault("link_down", tuple(map(str, link))) for link in sorted(self._links_down)]
        for (sender, receiver), loss in sorted(self._losses.items()):
            one_way = self._losses.get((receiver, sender)) != loss
            if loss and (one_way or sender.tier < receiver.tier):
                faults.append(Fault("link_loss", (str(sender), str(receiver)), loss, one_way))
        for switch, state in sorted(self.switch_states.items()):
            if state in _INJECTED_STATES:
                faults.append(Fault(_INJECTED_STATES[state], (str(switch),)))
        return faults
