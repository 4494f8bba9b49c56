"""A fabric as a Mininet topology."""

from mininet.topo import Topo

from mrclab.topo import names
from mrclab.topo.fabric import Fabric


class FabricTopo(Topo):  # type: ignore[misc]
    """The graph alone, with mrclab's names, ports and addresses.

    >>> FabricTopo(Fabric(planes=1, leaves=2, spines=1)).switches()
    ['p0l0', 'p0l1', 'p0s0']
    """

    def build(self, fabric: Fabric) -> None:
        """Mininet calls this with the arguments of the constructor."""
        for host in fabric.hosts():
            self.addHost(str(host), ip=f"{names.host_ipv4(host.number)}/8")
        for switch in fabric.switches():
            self.addSwitch(str(switch), dpid=f"{fabric.device_id(switch):x}")
        for lower, upper in fabric.links():
            self.addLink(
                str(lower),
                str(upper),
                port1=fabric.port(lower, upper),
                port2=fabric.port(upper, lower),
                intfName1=names.interface(lower, upper),
                intfName2=names.interface(upper, lower),
                addr1=names.mac(lower, upper.plane).hex(":"),
                addr2=names.mac(upper, upper.plane).hex(":"),
            )
