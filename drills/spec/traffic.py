"""Traffic patterns: who sends to whom, as a job that the hosts can run."""

import re
from dataclasses import dataclass
from itertools import permutations
from random import Random

from mrclab.common.errors import BadInput, BadValue
from mrclab.common.units import Span
from mrclab.drills.spec.format import COLLECTIVES, Traffic
from mrclab.host_agent.jobs import JobSpec
from mrclab.topo.fabric import Fabric
from mrclab.topo.sizing import Sizing

MAX_FLOWS = 4096
LARGEST_STEP = 2**28
_USUAL_COMPUTE = Span(20, "frames")
_USUAL_STEP_FRAMES = 24

Flows = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Workload:
    """A `Traffic` on a given fabric. It has either a job or a command."""

    name: str
    hosts: tuple[int, ...]
    start: float
    end: float | None
    job: JobSpec | None
    command: tuple[str, ...] = ()

    @property
    def has_steps(self) -> bool:
        return self.job is not None and self.job.program != "stream"


def plan_traffic(traffic: Traffic, fabric: Fabric, rng: Random) -> Workload:
    """Raises `BadValue` with a key of `Traffic`."""
    _refuse_idle_keys(traffic)
    sizing, hosts = Sizing.of(fabric), _hosts(traffic, fabric)
    name, start = traffic.name or traffic.pattern, sizing.seconds(traffic.start)
    lasts = None if traffic.lasts is None else sizing.seconds(traffic.lasts)
    if lasts == 0:
        raise BadValue(("lasts",), "must be above zero")
    end = None if lasts is None else start + lasts
    if traffic.pattern == "command":
        return Workload(name, hosts, start, end, None, traffic.command)

    flows = _flows(traffic, hosts, rng)
    for source, destination in flows if fabric.missing_links else ():
        if not fabric.routes(source, destination):
            raise BadValue(("hosts",), f"h{source} has no path to h{destination}", "choose others")
    if traffic.pattern not in COLLECTIVES:
        return Workload(name, hosts, start, end, JobSpec("stream", flows, traffic.size, lasts))
    size = _USUAL_STEP_FRAMES * fabric.planes * fabric.mtu if traffic.size is None else traffic.size
    if not 0 < size <= LARGEST_STEP:
        raise BadValue(
            ("size",), "a step carries from 1 byte to 256MiB", "choose a size in between"
        )
    usual_compute = _USUAL_COMPUTE if traffic.pattern == "training" else Span(0)
    job = JobSpec(
        "all-to-all" if traffic.pattern == "all-to-all" else "all-reduce",
        flows,
        size,
        steps=traffic.steps,
        compute=sizing.seconds(traffic.compute or usual_compute),
    )
    return Workload(name, hosts, start, end, job)


def line_rate(flows: Flows, fabric: Fabric) -> float:
    """Bits a second that the ports of the senders, or else of the receivers, can carry."""
    ends = {source for source, _ in flows}, {destination for _, destination in flows}
    return min(sum(sum(fabric.port_rates(host).values()) for host in end) for end in ends)


def _refuse_idle_keys(traffic: Traffic) -> None:
    is_command, has_steps = traffic.pattern == "command", traffic.pattern in COLLECTIVES
    for key, applies in (
        ("steps", has_steps),
        ("compute", has_steps),
        ("size", not is_command),
        ("command", is_command),
    ):
        if not applies and getattr(traffic, key) not in (None, ()):
            raise BadValue((key,), f"means nothing for the pattern {traffic.pattern}", "remove it")
    if is_command and not traffic.command:
        raise BadValue(("command",), "is needed", "add one, like `command: ping -c 5 h5`")
    if any("\0" in word for word in traffic.command):
        raise BadValue(("command",), "has a NUL character", "remove it")


def _host(name: str, fabric: Fabric) -> int:
    """`leaf1` is the first host of that leaf, so that a drill crosses the spines of any fabric."""
    if not (leaf := re.fullmatch(r"leaf(\d{1,4})", name, re.ASCII)):
        return fabric.host(name).number
    if int(leaf[1]) >= fabric.leaves:
        raise BadInput(f"there is no {name}", f"they go from leaf0 to leaf{fabric.leaves - 1}")
    return fabric.hosts_of(int(leaf[1]))[0]


def _hosts(traffic: Traffic, fabric: Fabric) -> tuple[int, ...]:
    try:
        hosts = tuple(_host(name, fabric) for name in traffic.hosts)
    except BadInput as error:
        raise BadValue(("hosts",), str(error)) from None
    if traffic.pattern != "pairs" and len(set(hosts)) < len(hosts):
        raise BadValue(("hosts",), "names a host twice", "name each once")
    hosts = hosts or tuple(range(fabric.host_count))
    if len(hosts) < 2 and traffic.pattern != "command":
        raise BadValue(("hosts",), f"{traffic.pattern} needs at least two hosts", "name more")
    if len(hosts) * (len(hosts) - 1 if traffic.pattern == "all-to-all" else 1) > MAX_FLOWS:
        raise BadValue(("hosts",), f"is over the limit of {MAX_FLOWS} flows", "name fewer hosts")
    return hosts


def _flows(traffic: Traffic, hosts: tuple[int, ...], rng: Random) -> Flows:
    if traffic.pattern == "pairs":
        return _pairs(hosts) if traffic.hosts else _half_to_half(hosts)
    if traffic.pattern == "incast":
        return tuple((sender, hosts[-1]) for sender in hosts[:-1])
    if traffic.pattern == "all-to-all":
        return tuple(permutations(hosts, 2))
    receivers = [*hosts[1:], hosts[0]]
    if traffic.pattern == "permutation":
        rng.shuffle(receivers)
        while any(one == other for one, other in zip(hosts, receivers, strict=True)):
            rng.shuffle(receivers)
    return tuple(zip(hosts, receivers, strict=True))


def _half_to_half(hosts: tuple[int, ...]) -> Flows:
    return tuple(zip(hosts, hosts[-(len(hosts) // 2) :], strict=False))


def _pairs(hosts: tuple[int, ...]) -> Flows:
    if len(hosts) % 2:
        raise BadValue(("hosts",), "pairs takes hosts in twos, sender then receiver", "add one")
    flows = tuple(zip(hosts[::2], hosts[1::2], strict=True))
    if len(set(flows)) < len(flows) or any(sender == receiver for sender, receiver in flows):
        raise BadValue(("hosts",), "each pair must be two different hosts, and be given once")
    return flows
