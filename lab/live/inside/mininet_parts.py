"""Mininet's classes, changed so that they run no command for each node or link."""

from typing import Any

from mininet.link import Intf, Link
from mininet.net import Mininet
from mininet.node import Node, Switch

from mrclab.topo.fabric import Fabric
from mrclab.topo.mininet_topo import FabricTopo


class PlannedIntf(Intf):  # type: ignore[misc]
    def config(self, **_: Any) -> dict[str, Any]:
        return {}


class PlannedLink(Link):  # type: ignore[misc]
    """A link whose veth pair is made later, in one batch with all the others."""

    @classmethod
    def makeIntfPair(cls, *_: Any, **__: Any) -> None:
        pass


class FabricSwitch(Switch):  # type: ignore[misc]
    def __init__(self, name: str, dpid: str, **params: Any) -> None:
        Node.__init__(self, name, **params)
        self.dpid, self.controlIntf = dpid, None

    def startShell(self, mnopts: str | None = None) -> None:
        """A switch has no namespace to hold open, so it needs no shell."""


class FabricNet(Mininet):  # type: ignore[misc]
    def __init__(self, fabric: Fabric, **classes: Any) -> None:
        # Mininet's own start-up would raise limits for the whole machine.
        Mininet.inited = True
        classes = {"switch": FabricSwitch, "link": PlannedLink, "intf": PlannedIntf} | classes
        super().__init__(FabricTopo(fabric), controller=None, **classes)

    def configHosts(self) -> None:
        """A host's addresses are on its `mrc0`, not on its ports."""
