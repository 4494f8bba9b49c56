"""A two-tier, multi-plane fabric: its settings, and the nodes, links and paths that they imply."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated, NamedTuple

from mrclab.common.errors import BadInput, BadValue
from mrclab.common.fields import Duration, Name, Rate, Section, format_version, one_of, setting
from mrclab.topo import names
from mrclab.topo.names import Link, Node
from mrclab.topo.settings import ProbingSettings, QueueSettings, TransportSettings

FORMAT_VERSION = 1
DEFAULT_RATE = 10e6
DEFAULT_BMV2_RATE = 2.5e6


class Route(NamedTuple):
    """One way from a host to a host, which may be itself. `spine` is None within a leaf."""

    source: int
    destination: int
    plane: int
    spine: int | None


@dataclass(frozen=True)
class Fabric(Section):
    """An mrclab fabric. Every key may be left out."""

    version: Annotated[int, format_version(FORMAT_VERSION)] = setting(
        FORMAT_VERSION, "The version of the file format."
    )
    planes: int = setting(4, "Independent networks; a host has one port in each.", ge=1, le=16)
    leaves: int = setting(4, "T0 switches in a plane.", ge=1, le=1024)
    spines: int = setting(4, "T1 switches in a plane, each linked to every leaf.", ge=1, le=1024)
    hosts_per_leaf: int = setting(2, "Hosts on each leaf.", ge=1, le=1024)
    link_rate: Rate | None = setting(None, "Each way. Default: 10Mbit, or 2.5Mbit on BMv2.")
    mtu: Annotated[int, one_of(256, 512, 1024, 2048, 4096)] = setting(
        4096, "RDMA payload in a packet, in bytes."
    )
    host_rate: Rate | None = setting(None, "Of host-leaf links, instead of link_rate.")
    spine_rate: Rate | None = setting(None, "Of leaf-spine links, instead of link_rate.")
    link_rates: dict[Name, Rate] = setting({}, "Of single links, like p0l0-p0s1: 5Mbit.")
    missing_links: tuple[Name, ...] = setting((), "Links that are not built, like p0l0-p0s1.")
    link_delay: Duration = setting(750e-9, "Of each link and the hop after it. Simulated only.")
    udp_port: int = setting(4791, "The UDP port of MRC packets.", ge=1, le=65535)
    queue: QueueSettings = setting(QueueSettings(), "The queue of every switch port.")
    transport: TransportSettings = setting(TransportSettings(), "The transport of every host.")
    probing: ProbingSettings = setting(ProbingSettings(), "The prober behind `mrclab health`.")
    program: str | None = setting(None, "A folder with your own P4 program, compiled.")
    hook: str | None = setting(None, "file.py:function, which adds table entries at each boot.")

    def check(self) -> None:
        """Raise `BadValue` for settings that contradict each other."""
        for position, name in enumerate(self.missing_links):
            self._check_link_name(name, ("missing_links", position))
        for name in self.link_rates:
            if self._check_link_name(name, ("link_rates", name)) in self._missing:
                raise BadValue(
                    ("link_rates", name), "is in missing_links too", "remove one of them"
                )
        if len(self._own_rates) < len(self.link_rates):
            raise BadValue(("link_rates",), "gives one link under both its names", "remove one")
        if self.queue.ecn_min > self.queue.ecn_max:
            raise BadValue(("queue", "ecn_min"), "is above ecn_max", "lower it")
        if self.queue.control is not None and not 1024 <= self.queue.control <= 2**28:
            raise BadValue(("queue", "control"), "must be from 1KiB to 256MiB")
        if self.link_delay > 0.1:
            raise BadValue(("link_delay",), "must be at most 100ms")
        for key, amount in (
            (("transport", "give_up"), self.transport.give_up),
            (("transport", "convergence"), self.transport.convergence.amount),
            (("probing", "interval"), self.probing.interval.amount if self.probing.interval else 1),
        ):
            if amount <= 0:
                raise BadValue(key, "must be above zero")

    def _check_link_name(self, name: str, key: tuple[str | int, ...]) -> Link:
        try:
            return self._wirable_link(name)
        except BadInput as error:
            raise BadValue(key, str(error)) from None

    # Nodes

    @property
    def host_count(self) -> int:
        return self.leaves * self.hosts_per_leaf

    @property
    def switch_count(self) -> int:
        return self.planes * (self.leaves + self.spines)

    def hosts(self) -> Iterator[Node]:
        return map(names.host, range(self.host_count))

    def switches(self) -> Iterator[Node]:
        for plane in range(self.planes):
            yield from (names.leaf(plane, number) for number in range(self.leaves))
            yield from (names.spine(plane, number) for number in range(self.spines))

    def node(self, name: str) -> Node:
        """The node of this name; `BadInput` if the fabric has none."""
        node = names.parse_node(name)
        if node.is_host and node.number >= self.host_count:
            raise BadInput(
                f"there is no host {node}", f"hosts go from h0 to h{self.host_count - 1}"
            )
        count = self.leaves if node.kind == "leaf" else self.spines
        if not node.is_host and (node.plane >= self.planes or node.number >= count):
            first, last = Node(node.kind, 0, 0), Node(node.kind, self.planes - 1, count - 1)
            raise BadInput(f"there is no {node.kind} {node}", f"they go from {first} to {last}")
        return node

    def host(self, name: str) -> Node:
        node = self.node(name)
        if not node.is_host:
            raise BadInput(f"{node} is a switch", "name a host, like h0")
        return node

    def switch(self, name: str) -> Node:
        node = self.node(name)
        if node.is_host:
            raise BadInput(f"{node} is a host", "name a switch, like p0l0 or p0s0")
        return node

    def leaf_of(self, host: int, plane: int) -> Node:
        return names.leaf(plane, host // self.hosts_per_leaf)

    def hosts_of(self, leaf: int) -> range:
        return range(leaf * self.hosts_per_leaf, (leaf + 1) * self.hosts_per_leaf)

    def device_id(self, switch: Node) -> int:
        """A switch's P4Runtime device id."""
        return switch.usid

    # Links

    def _wirable(self, node: Node) -> list[Node]:
        """A node's neighbours if no link were missing, in the order of its ports."""
        if node.is_host:
            return [self.leaf_of(node.number, plane) for plane in range(self.planes)]
        if node.kind == "spine":
            return [names.leaf(node.plane, number) for number in range(self.leaves)]
        uplinks = [names.spine(node.plane, number) for number in range(self.spines)]
        return [*map(names.host, self.hosts_of(node.number)), *uplinks]

    def _wirable_link(self, name: str) -> Link:
        ends = name.split("-")
        if len(ends) != 2:
            raise BadInput(f"{name!r} is not a link", "name its two ends, like p0l0-p0s0")
        one, other = map(self.node, ends)
        link = names.link(one, other)
        if link.lower.is_host:
            joined = link.upper == self.leaf_of(link.lower.number, link.upper.plane)
        else:
            joined = link.lower.kind != link.upper.kind and one.plane == other.plane
        if not joined:
            near = [str(node) for node in self._wirable(one)]
            shown = near if len(near) <= 8 else [*near[:6], "...", near[-1]]
            raise BadInput(f"{one} has no link to {other}", f"it links to {', '.join(shown)}")
        return link

    @cached_property
    def _missing(self) -> frozenset[Link]:
        return frozenset(map(self._wirable_link, self.missing_links))

    @cached_property
    def _own_rates(self) -> dict[Link, float]:
        return {self._wirable_link(name): rate for name, rate in self.link_rates.items()}

    def link(self, one: str, other: str | None = None) -> Link:
        """The link between two named nodes, or the one named `A-B`."""
        link = self._wirable_link(one if other is None else f"{one}-{other}")
        if link in self._missing:
            raise BadInput(f"{link} is in the fabric's missing_links", "name a link that is built")
        return link

    def is_built(self, one: Node, other: Node) -> bool:
        """Whether the link of two would-be neighbours is there."""
        return not self._missing or names.link(one, other) not in self._missing

    def neighbours(self, node: Node) -> list[Node]:
        return [other for other in self._wirable(node) if self.is_built(node, other)]

    def links(self) -> Iterator[Link]:
        for switch in self.switches():
            if switch.kind == "leaf":
                yield from (names.link(switch, other) for other in self.neighbours(switch))

    def links_of(self, name: str) -> list[Link]:
        """The link named `A-B`, or all the links of a named node."""
        if "-" in name:
            return [self.link(name)]
        node = self.node(name)
        return [names.link(node, other) for other in self.neighbours(node)]

    def port(self, node: Node, towards: Node) -> int:
        """A host's ports are its planes. A switch's count from 1, downlinks first."""
        if node.is_host:
            return towards.plane
        if towards.is_host:
            return 1 + towards.number % self.hosts_per_leaf
        return 1 + towards.number + (self.hosts_per_leaf if node.kind == "leaf" else 0)

    def neighbour(self, switch: Node, port: int) -> Node:
        """The inverse of `port`, for a switch."""
        if switch.kind == "spine":
            return names.leaf(switch.plane, port - 1)
        if port > self.hosts_per_leaf:
            return names.spine(switch.plane, port - 1 - self.hosts_per_leaf)
        return names.host(switch.number * self.hosts_per_leaf + port - 1)

    def segment(self, switch: Node, towards: Node) -> int:
        """The uSID that sends a frame from a switch to this neighbour."""
        if towards.is_host:
            return names.downlink_usid(switch.plane, towards.number % self.hosts_per_leaf)
        return towards.usid

    def tier_rate(self, tier: str) -> float:
        """The rate of the links above a `host` or a `leaf`, unless a link has its own."""
        own = self.host_rate if tier == "host" else self.spine_rate
        return own or self.link_rate or DEFAULT_RATE

    def rate(self, one: Node, other: Node) -> float:
        link = names.link(one, other)
        return self._own_rates.get(link) or self.tier_rate(link.lower.kind)

    def port_rates(self, host: int) -> dict[int, float]:
        """The rate of each plane on which a host has a port."""
        node = names.host(host)
        return {leaf.plane: self.rate(node, leaf) for leaf in self.neighbours(node)}

    # Paths

    def hops(self, route: Route) -> list[Node]:
        """The nodes of a route, both hosts included."""
        switches = [self.leaf_of(route.source, route.plane)]
        if route.spine is not None:
            last = self.leaf_of(route.destination, route.plane)
            switches += [names.spine(route.plane, route.spine), last]
        return [names.host(route.source), *switches, names.host(route.destination)]

    def has_route(self, route: Route) -> bool:
        within_leaf = self.leaf_of(route.source, 0) == self.leaf_of(route.destination, 0)
        return (
            0 <= route.plane < self.planes
            and (within_leaf if route.spine is None else 0 <= route.spine < self.spines)
            and not (self._missing and any(self.crosses(route, gap) for gap in self._missing))
        )

    def routes(self, source: int, destination: int, plane: int | None = None) -> list[Route]:
        """Every shortest route between two hosts, on one plane or on all."""
        within_leaf = self.leaf_of(source, 0) == self.leaf_of(destination, 0)
        routes = [
            Route(source, destination, each_plane, spine)
            for each_plane in (range(self.planes) if plane is None else [plane])
            for spine in ([None] if within_leaf else range(self.spines))
        ]
        return list(filter(self.has_route, routes)) if self._missing else routes

    def crosses(self, route: Route, place: Node | Link) -> bool:
        if isinstance(place, Node):
            return place.plane == route.plane and place in self.hops(route)
        return place.upper.plane == route.plane and any(
            names.link(*ends) == place for ends in pairwise(self.hops(route))
        )

    def address(self, route: Route) -> bytes:
        """The outer destination with which a frame sets out along a route."""
        hops = self.hops(route)
        onward = [self.segment(*ends) for ends in pairwise(hops[1:])]
        return names.segment_address(hops[1].usid, *onward)
