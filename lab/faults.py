"""The faults in force, and what they mean for each direction of each link."""

from dataclasses import dataclass

from mrclab.common.units import format_share
from mrclab.topo.names import Link, Node

Direction = tuple[Node, Node]
"""From one end of a link to the other."""

_INJECTED_STATES = {"stopped": "switch_stop", "hung": "switch_hang"}
_POWERED_OFF = ("stopped", "booting", "crashed")


@dataclass(frozen=True)
class Fault:
    kind: str
    """link_down, link_loss, switch_stop or switch_hang."""
    nodes: tuple[str, ...]
    loss: float = 1.0
    one_way: bool = False
    """Only from the first node to the second."""

    def __str__(self) -> str:
        if self.kind != "link_loss":
            state = {"link_down": "down", "switch_stop": "stopped", "switch_hang": "hung"}
            return f"{'-'.join(self.nodes)} is {state[self.kind]}"
        way = f"from {self.nodes[0]} to {self.nodes[1]}" if self.one_way else "each way"
        return f"{'-'.join(self.nodes)} loses {format_share(self.loss)} {way}"


class FaultBoard:
    """Faults overlap: a link that is repaired stays dead while one of its switches is off."""

    def __init__(self) -> None:
        self.links_down: set[Link] = set()
        self.losses: dict[Direction, float] = {}
        self.switch_states: dict[Node, str] = {}
        """Of those that are not running: stopped, hung, booting or crashed."""

    def state(self, switch: Node) -> str:
        return self.switch_states.get(switch, "running")

    def is_powered(self, node: Node) -> bool:
        return self.state(node) not in _POWERED_OFF

    def has_carrier(self, link: Link) -> bool:
        return link not in self.links_down and all(map(self.is_powered, link))

    def loss(self, link: Link, sender: Node) -> float:
        if not self.has_carrier(link) or self.state(sender) == "hung":
            return 1.0
        receiver = link.upper if sender == link.lower else link.lower
        return self.losses.get((sender, receiver), 0.0)

    def injected(self) -> list[Fault]:
        faults = [Fault("link_down", tuple(map(str, link))) for link in sorted(self.links_down)]
        for (sender, receiver), loss in sorted(self.losses.items()):
            both_ways = self.losses.get((receiver, sender)) == loss
            if not both_ways or sender < receiver:
                faults.append(Fault("link_loss", (str(sender), str(receiver)), loss, not both_ways))
        for switch, state in sorted(self.switch_states.items()):
            if state in _INJECTED_STATES:
                faults.append(Fault(_INJECTED_STATES[state], (str(switch),)))
        return faults
