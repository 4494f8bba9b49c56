"""What a lab can ask of an agent: by a call in the simulator, or over a socket when live."""

import copy
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from mrclab.common.errors import BadInput, Failed
from mrclab.common.events import Event
from mrclab.host_agent.agent import Agent
from mrclab.host_agent.collectives import AllReduce, AllToAll
from mrclab.host_agent.context import Counters
from mrclab.host_agent.jobs import Card, Job, JobReport, JobSpec, Relay
from mrclab.host_agent.packets import NackReason
from mrclab.host_agent.prober import Target
from mrclab.host_agent.queue_pair import QueuePair
from mrclab.host_agent.responder import Responder
from mrclab.host_agent.verbs import Completion, QpAddress, QpOptions, RemoteMemory, check_range
from mrclab.topo import names
from mrclab.topo.names import Link, Node

_PROGRAMS: dict[str, type[Job]] = {
    "stream": Job,
    "relay": Relay,
    "all-reduce": AllReduce,
    "all-to-all": AllToAll,
}


@dataclass(frozen=True)
class PathInfo:
    plane: int
    spine: int | None
    """None for a path that stays within a leaf."""
    address: str
    state: str
    """good, skip, assumed_bad or denied."""
    ev: int
    hops: tuple[str, ...]
    active: bool
    """In the set that carries data, as opposed to a backup."""
    packets: int
    """Data packets sent on it."""
    last_data_at: float | None


@dataclass
class Load:
    """How well a live agent's process keeps up."""

    late_seconds: float = 0.0
    """The total by which it missed its deadlines, beyond what a port can make up for."""
    send_failures: int = 0
    probes: int = 0
    slow_probes: int = 0


@dataclass(frozen=True)
class HostStats:
    time: float
    counters: Counters
    load: Load
    ports_down: tuple[int, ...]
    paths: dict[tuple[int, int, int | None], tuple[str, int]]
    """The state and data packets of each path in use, by peer, plane and spine."""
    jobs: dict[str, JobReport] = field(default_factory=dict)


class Control:
    """One client's handle on an agent. `release` frees all that was made through it."""

    def __init__(self, agent: Agent, load: Load | None = None) -> None:
        self._agent = agent
        self._context = agent.context
        self._transport = agent.transport
        self._load = load or Load()
        self._completions: dict[int, deque[Completion]] = {}
        self._owned: dict[tuple[str, int | str], Callable[[], None]] = {}

    def release(self) -> None:
        while self._owned:
            self._owned.popitem()[1]()

    def _free(self, kind: str, name: int | str) -> None:
        self._owned.pop((kind, name), lambda: None)()

    # Verbs

    def register_memory(self, length: int) -> RemoteMemory:
        memory = self._context.memory
        remote = memory.register(length).remote
        self._owned["region", remote.key] = lambda: memory.deregister(remote.key)
        return remote

    def deregister_memory(self, key: int) -> None:
        self._free("region", key)

    def write_memory(self, key: int, offset: int, data: bytes) -> None:
        self._context.memory.find(key).view(offset, len(data))[:] = data

    def read_memory(self, key: int, offset: int, length: int | None) -> bytes:
        return bytes(self._context.memory.find(key).view(offset, length))

    def create_qp(self, peer: int, options: QpOptions) -> QpAddress:
        completions: deque[Completion] = deque()
        qp = self._transport.create_qp(peer, completions.append, options)
        self._completions[qp.address.number] = completions
        self._owned["qp", qp.address.number] = lambda: self._transport.destroy_qp(qp)
        return qp.address

    def destroy_qp(self, number: int) -> None:
        self._free("qp", number)
        self._completions.pop(number, None)

    def _qp(self, number: int) -> QueuePair:
        if number not in self._completions:
            raise BadInput(f"QP {number:#x} has been destroyed", "connect again for a new one")
        return self._transport.qps[number]

    def _responder(self, number: int) -> Responder:
        if responder := self._qp(number).responder:
            return responder
        raise BadInput(f"QP {number:#x} is not connected", "connect it first")

    def connect_qp(self, number: int, remote: QpAddress) -> None:
        self._qp(number).connect(remote)

    def qp_state(self, number: int) -> tuple[str, str]:
        return self._qp(number).state, self._qp(number).error

    def post_write(
        self,
        number: int,
        wr_id: int,
        local: tuple[int, int, int | None],
        address: int,
        key: int,
        immediate: int | None,
    ) -> None:
        """`local` is a region's key, an offset and a length."""
        data = self._context.memory.find(local[0]).view(*local[1:])
        self._qp(number).post_write(wr_id, data, address, key, immediate)

    def post_receive(self, number: int, wr_id: int) -> None:
        self._qp(number).post_receive(wr_id)

    def poll(self, number: int, most: int | None) -> list[Completion]:
        waiting = self._completions[self._qp(number).address.number]
        return [waiting.popleft() for _ in range(min(len(waiting), most or len(waiting)))]

    def set_penalty(self, number: int, penalty: int) -> None:
        check_range("the penalty", penalty, 127)
        self._responder(number).penalty = penalty

    def refuse(self, number: int, reason: NackReason, packets: int) -> None:
        check_range("the number of packets", packets, 2**32)
        self._responder(number).refusals = reason, packets

    # Jobs

    def open_job(self, name: str, spec: JobSpec, detached: bool) -> dict[int, Card]:
        """A detached job goes on when this client has gone."""
        agent = self._agent
        if name in agent.jobs:
            raise BadInput(f"a job named {name} is running", "stop it, or choose another name")
        job = agent.jobs[name] = _PROGRAMS[spec.program](self._transport, spec, lambda: agent.now)
        job.detached = detached
        if not detached:
            self._owned["job", name] = lambda: self.close_job(name)
        return job.open()

    def detached_jobs(self) -> dict[str, JobSpec]:
        return {name: job.spec for name, job in self._agent.jobs.items() if job.detached}

    def _job(self, name: str) -> Job:
        if name not in self._agent.jobs:
            raise Failed(f"h{self._context.host} has no job {name}", "it was stopped or lost")
        return self._agent.jobs[name]

    def _relay(self, name: str) -> Relay:
        job = self._job(name)
        assert isinstance(job, Relay)
        return job

    def connect_job(self, name: str, cards: dict[int, Card]) -> None:
        self._job(name).connect(cards)

    def start_job(self, name: str) -> None:
        self._job(name).start()

    def halt_job(self, name: str) -> None:
        self._job(name).halt()

    def close_job(self, name: str) -> None:
        self._owned.pop(("job", name), None)
        if job := self._agent.jobs.pop(name, None):
            job.close()

    def job_report(self, name: str) -> JobReport:
        return self._job(name).report()

    def feed(self, name: str, data: bytes) -> None:
        self._relay(name).feed(data)

    def drain(self, name: str) -> bytes:
        return self._relay(name).drain()

    # Paths and probes

    def paths(self, peer: int) -> list[PathInfo]:
        fabric, found = self._context.fabric, self._transport.peers.get(peer)
        infos = []
        for route in fabric.routes(self._context.host, peer):
            ev = names.entropy(route.plane, route.spine)
            path = found.paths.known.get(ev) if found else None
            state = path.state(self._agent.now) if path else "good"
            if any(fabric.crosses(route, place) for place in self._context.denied):
                state = "denied"
            elif not self._context.ports[route.plane].up:
                state = "assumed_bad"
            infos.append(
                PathInfo(
                    route.plane, route.spine, names.address_text(fabric.address(route)), state,
                    ev, tuple(map(str, fabric.hops(route))), bool(path and path.usable),
                    path.packets_sent if path else 0, path.last_data_at if path else None,
                )
            )  # fmt: skip
        return infos

    def set_denylist(self, places: list[Node | Link]) -> None:
        self._transport.set_denylist(places)

    def forget_peer(self, peer: int) -> None:
        """That host's agent has been restarted, and knows none of its old QPs."""
        self._agent.tunnel.forget(peer)
        self._transport.fail_qps(f"the agent of h{peer} was restarted", self._agent.now, peer)

    def start_probing(self) -> None:
        self._agent.prober.start(self._agent.now)

    def probe_unproven(self) -> list[Target]:
        return self._agent.prober.probe_unproven(self._agent.now)

    def probe_results(self) -> dict[Target, list[tuple[float, bool]]]:
        return self._agent.prober.results(self._agent.now)

    def send_frame(self, plane: int, frame: bytes) -> None:
        if plane not in self._context.ports:
            planes = ", ".join(map(str, self._context.ports))
            raise BadInput(
                f"h{self._context.host} has no port on plane {plane}", f"it has {planes}"
            )
        self._context.send(plane, frame, self._agent.now)

    # Reports

    def stats(self, with_paths: bool = False) -> HostStats:
        now, prober = self._agent.now, self._agent.prober
        counters = copy.copy(self._context.counters)
        counters.ports = {plane: copy.copy(port) for plane, port in counters.ports.items()}
        counters.bad_frames = counters.bad_frames.copy()
        return HostStats(
            now,
            counters,
            replace(self._load, probes=prober.returned, slow_probes=prober.slow),
            tuple(plane for plane, port in self._context.ports.items() if not port.up),
            {
                (number, path.plane, path.spine): (path.state(now), path.packets_sent)
                for number, peer in (self._transport.peers.items() if with_paths else ())
                for path in peer.paths.known.values()
            },
            {name: job.report() for name, job in self._agent.jobs.items()},
        )

    def events(self, cursor: int) -> tuple[list[Event], int]:
        return self._context.events.since(cursor)
