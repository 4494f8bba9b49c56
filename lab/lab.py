"""`Lab`: one interface to a running fabric, live or simulated."""

import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from mrclab.common.errors import BadInput, Failed, MrclabError
from mrclab.common.events import Event
from mrclab.common.files import whole_file
from mrclab.host_agent.daemon.control import Jobs, Management
from mrclab.host_agent.daemon.telemetry import HostStats, Telemetry
from mrclab.host_agent.prober import probe_interval
from mrclab.lab import quantities
from mrclab.lab.backend import Backend, TappedFrame
from mrclab.lab.fault_manager import FaultManager
from mrclab.lab.faults import Fault
from mrclab.lab.host import Host
from mrclab.lab.job import Job
from mrclab.lab.observe import accounting, health, overload
from mrclab.lab.observe.capture import Capture
from mrclab.lab.observe.status import LabStatus
from mrclab.lab.parts import Link, Switch
from mrclab.lab.quantities import Time
from mrclab.lab.transfer import FileRelay, Progress, Transfer, open_input
from mrclab.topo import names
from mrclab.topo.sizing import Sizing
from mrclab.workloads.workload import JobSpec

if TYPE_CHECKING:
    from mrclab.lab.observe.trace import Explanation
    from mrclab.topo.load import FabricSource

MAX_PROBING_HOSTS = 512
MAX_CAPTURED_LINKS = 4096
_ROUNDS_TO_A_DIAGNOSIS = 16


class Lab:
    """Use `Lab.start` or `Lab.attach`, best in a `with` block.

    Times are seconds, or text such as "200ms", "300 frames" or "20 rtt". A simulated lab's time
    passes only inside calls that wait, such as `sleep`, `write` and `wait_until`.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.name = backend.name
        self.fabric = backend.fabric
        self.seed = backend.seed
        self.switch_kind = backend.kind
        """bmv2, embedded or sim."""
        self.sizing = Sizing.of(backend.fabric)
        self._captures: list[Capture] = []
        self._job_numbers = itertools.count(1)
        self._probing = backend.kind != "sim"

    @classmethod
    def start(
        cls,
        fabric: "FabricSource" = "small",
        overrides: Mapping[str, object] | None = None,
        *,
        sim: bool = False,
        switch: str = "auto",
        name: str | None = None,
        seed: int = 0,
        detach: bool = False,
        progress: Callable[[str], None] | None = None,
    ) -> "Lab":
        """Start a preset, a fabric file or a mapping of keys; `overrides` works as `--set` does.

        The lab ends with this object or this process, unless it is live and `detach` is set.
        """
        from mrclab.host_agent.agent import algorithms
        from mrclab.lab import programs
        from mrclab.topo.load import load_fabric

        loaded = load_fabric(fabric, overrides)
        algorithms(loaded)
        programs.check(loaded)
        if sim:
            from mrclab.lab.sim.backend import SimBackend

            return cls(SimBackend(loaded, seed, name or "sim"))
        from mrclab.lab.live.launch import launch

        return cls(launch(loaded, switch, name, seed, detach, progress or (lambda step: None)))

    @classmethod
    def attach(cls, name: str | None = None) -> "Lab":
        """A live lab that is up: the named one, or $MRCLAB_LAB, or the one called default."""
        from mrclab.lab.live.backend import LiveBackend
        from mrclab.lab.live.folder import LabFolder

        return cls(LiveBackend(LabFolder(name)))

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free what was made through this object, and end the lab if it belongs to it."""
        self._backend.close()

    def down(self) -> None:
        """End the lab, whoever started it."""
        self._backend.shut_down()

    # Time

    @property
    def now(self) -> float:
        """Seconds since the lab started."""
        return self._backend.now()

    def seconds(self, time: Time) -> float:
        return quantities.seconds(time, self.fabric)

    def sleep(self, time: Time) -> None:
        self.sleep_until(self.now + self.seconds(time))

    def sleep_until(self, moment: float) -> None:
        while self.now < moment:
            self._advance(moment)

    def wait_until(
        self, condition: Callable[[], object], timeout: Time | None = 60, what: str = "a condition"
    ) -> None:
        """Let time pass until the condition holds. Raises `Failed` after the timeout."""
        limit = math.inf if timeout is None else self.now + self.seconds(timeout)
        while not condition():
            if self.now >= limit:
                raise Failed(f"gave up waiting for {what}", "check `status`, or wait longer")
            self._advance(limit)

    def _advance(self, limit: float) -> None:
        self._backend.advance(limit)
        for capture in self._captures:
            capture.pump()

    # Parts

    def host(self, name: str) -> Host:
        return Host(self, self._backend, self.fabric.host(name))

    def switch(self, name: str) -> Switch:
        return Switch(self, self._backend, self.fabric.switch(name))

    def link(self, one: str, other: str | None = None) -> Link:
        """The link between two nodes, or the one named `A-B`."""
        link = self.fabric.link(one, other)
        return Link(self, self._backend, link, self.fabric.node(one.split("-")[0]))

    @property
    def hosts(self) -> list[Host]:
        return [Host(self, self._backend, node) for node in self.fabric.hosts()]

    @property
    def switches(self) -> list[Switch]:
        return [Switch(self, self._backend, node) for node in self.fabric.switches()]

    @property
    def links(self) -> list[Link]:
        return [Link(self, self._backend, link, link.lower) for link in self.fabric.links()]

    def command(self, node: str, arguments: list[str]) -> list[str]:
        """The command line that runs a program on a node's network. Live labs only."""
        return self._backend.command(self.fabric.node(node), arguments)

    # Faults

    @property
    def injected(self) -> list[Fault]:
        return self._backend.faults.call(FaultManager.overview).injected

    def repair(self) -> list[Fault]:
        """Clear every injected fault, and return them."""
        return self._backend.faults.call(FaultManager.repair)

    # Traffic

    def start_job(self, spec: JobSpec, name: str | None = None, detached: bool = False) -> Job:
        """Start traffic and return at once. A `detached` job outlives this object."""
        for host in spec.hosts:
            self.fabric.host(f"h{host}")
        name = name or f"job-{os.getpid()}-{id(self):x}-{next(self._job_numbers)}"
        job = Job(self, self._backend, name, spec)
        job.launch(detached)
        return job

    def detached_jobs(self) -> list[Job]:
        specs: dict[str, JobSpec] = {}
        for host in self._reachable_hosts():
            specs |= self._backend.control(host).call(Jobs.detached_jobs)
        return [Job(self, self._backend, name, spec) for name, spec in sorted(specs.items())]

    def write(
        self,
        source: str,
        destination: str,
        *,
        size: int | str | None = None,
        duration: Time | None = None,
        file: Path | str | None = None,
        to: Path | str | None = None,
        progress: Progress | None = None,
    ) -> Transfer:
        """RDMA-write so many bytes, or for so long, or `file` to `to`; and verify it.

        Raises `Failed`, and leaves `to` as it was, if the transfer does not arrive whole.
        """
        if [size, duration, file].count(None) != 2 or (file is None) != (to is None):
            raise BadInput("give one of a size, a duration, or a file together with where it goes")
        ends = self.fabric.host(source).number, self.fabric.host(destination).number
        spec = JobSpec(
            "stream" if file is None else "relay",
            (ends,),
            size=None if size is None else quantities.size(size),
            duration=None if duration is None else self.seconds(duration),
        )
        before = self.stats(ends)
        with ExitStack() as stack:
            if file is None or to is None:
                status = stack.enter_context(self.start_job(spec)).wait(progress)
            else:
                reader = stack.enter_context(open_input(Path(file)))
                writer = stack.enter_context(whole_file(Path(to)))
                job = stack.enter_context(self.start_job(spec))
                controls = self._backend.control(ends[0]), self._backend.control(ends[1])
                status = FileRelay(self.fabric, job, controls, (reader, writer)).run(progress)
        return Transfer.of(status, self.strain(before, self.stats(ends)).warning)

    # Looking

    def status(self) -> LabStatus:
        return LabStatus.of(self._backend)

    def _reachable_hosts(self) -> list[int]:
        down = self._backend.processes().hosts_down
        return [host for host in self._backend.hosts_in_use() if host not in down]

    def stats(
        self, hosts: Iterable[int] | None = None, with_paths: bool = False
    ) -> dict[int, HostStats]:
        """Counters and job reports, by host number: of these hosts, or of all that are in use."""
        chosen = self._reachable_hosts() if hosts is None else hosts
        return {
            host: self._backend.control(host).call(Telemetry.stats, with_paths) for host in chosen
        }

    def events(self, cursors: dict[str, int] | None = None) -> list[Event]:
        """The timeline. Pass the same dictionary each time to get only what is new."""
        cursors = {} if cursors is None else cursors
        found, cursors["lab"] = self._backend.faults.call(
            FaultManager.events, cursors.get("lab", 0)
        )
        for host in self._reachable_hosts():
            try:
                key = f"h{host}"
                events, cursors[key] = self._backend.control(host).call(
                    Telemetry.events, cursors.get(key, 0)
                )
            except MrclabError:
                continue  # it has just crashed, which the lab's own events are about to say
            found += events
        return sorted(found, key=lambda event: event.time)

    def start_probing(self) -> None:
        """A live lab probes from the start. A simulated one does only once asked to."""
        if not self.fabric.probing.enabled:
            raise BadInput("this lab's prober is off", "start it with --set probing.enabled=true")
        if self.fabric.host_count > MAX_PROBING_HOSTS:
            raise BadInput(f"at most {MAX_PROBING_HOSTS} hosts can probe", "use a smaller fabric")
        if not self._probing:
            self._probing = True
            for host in range(self.fabric.host_count):
                self._backend.control(host).call(Management.start_probing)

    def health(self) -> list[health.Finding]:
        """The faults that the probes show. If probing has not begun, it does, and time passes."""
        was_probing = self._probing
        self.start_probing()
        if not was_probing:
            self.sleep(_ROUNDS_TO_A_DIAGNOSIS * probe_interval(self.fabric, live=False))
        results = {
            h: self._backend.control(h).call(Telemetry.probe_results)
            for h in self._reachable_hosts()
        }
        return health.diagnose(self.fabric, results)

    def count_frames(self) -> accounting.Reading:
        """Read every counter. The difference of two readings accounts for every frame between."""
        longest_wait = self.sizing.base_rtt + 2 * self.sizing.queue_time
        return accounting.read(
            self.fabric, self._backend.faults, self.stats, lambda: self.sleep(longest_wait)
        )

    def strain(
        self,
        before: Mapping[int, HostStats],
        after: Mapping[int, HostStats],
        balance: accounting.Balance | None = None,
    ) -> overload.OverloadReport:
        """Whether the machine kept up between two calls of `stats`. In virtual time it must."""
        if self.switch_kind == "sim":
            return overload.assess(self.fabric, {}, {})
        lost, hops = (balance.lost, balance.frame_hops) if balance else (0, 0)
        return overload.assess(self.fabric, before, after, lost, hops)

    def _links_of(self, places: Iterable[str]) -> list[names.Link]:
        named = [link for place in places for link in self.fabric.links_of(place)]
        every = dict.fromkeys(named) if named else self.fabric.links()
        links = list(itertools.islice(every, MAX_CAPTURED_LINKS + 1))
        if len(links) > MAX_CAPTURED_LINKS:
            raise BadInput(
                f"at most {MAX_CAPTURED_LINKS} links can be captured", "name a few nodes"
            )
        return links

    @contextmanager
    def capture(self, output: Path | str | BinaryIO, *places: str) -> Iterator[Capture]:
        """Write a pcapng of some nodes and links, or of all, while the block runs."""
        links = self._links_of(places)
        with ExitStack() as stack:
            if isinstance(output, Path | str):
                output = stack.enter_context(whole_file(Path(output)))
            capture = stack.enter_context(closing(Capture(self._backend, links, output)))
            self._captures.append(capture)
            stack.callback(self._captures.remove, capture)
            yield capture
            capture.finish()

    def trace(self, switch: str, count: int = 5, timeout: Time = "2s") -> list["Explanation"]:
        """Explain the next few frames that reach a switch; probes, only if nothing else comes."""
        from mrclab.lab.observe.trace import Tracer, is_self_probe

        tracer = Tracer(self._backend, self.fabric.switch(switch))
        seen: list[TappedFrame] = []
        arrivals: list[TappedFrame] = []
        limit = self.now + self.seconds(timeout)
        with closing(self._backend.tap(self._links_of([switch]))) as tap:
            while self.now < limit and sum(not is_self_probe(a.frame) for a in arrivals) < count:
                self._advance(limit)
                seen += (new := tap.read())
                arrivals += filter(tracer.is_arrival, new)
            self.sleep(2 * self.sizing.queue_time)
            seen += tap.read(last=True)
        chosen = [a for a in arrivals if not is_self_probe(a.frame)] or arrivals
        return [tracer.explain(arrival, seen) for arrival in chosen[:count]]
