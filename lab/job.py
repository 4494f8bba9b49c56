"""A handle on a job: traffic that runs on several hosts, and checks itself as it arrives."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

from mrclab.common.errors import BadInput, Failed, MrclabError
from mrclab.host_agent.daemon.control import Jobs
from mrclab.host_agent.executor import HostJobStatus
from mrclab.lab.backend import Backend
from mrclab.workloads.workload import JobSpec

if TYPE_CHECKING:
    from mrclab.lab.lab import Lab


@dataclass(frozen=True)
class JobStatus:
    """A job so far. Sizes are payload bytes, and times are on the lab's clock."""

    flows: dict[tuple[int, int], int]
    """What has been placed in memory, by sender and receiver."""
    delivered: int
    """What has arrived in order, and been checked."""
    verified: bool
    """Nothing has failed, all that was delivered was right, and nothing ACKed is missing."""
    error: str
    retransmits: int
    trimmed: int
    paths_retired: int
    longest_stall: float
    """The longest that any QP waited for its oldest packet to be acknowledged."""
    step_ends: list[float]
    """When the last host finished each step."""
    started: float
    finished: float | None

    @classmethod
    def of(cls, reports: Mapping[int, HostJobStatus]) -> "JobStatus":
        parts = reports.values()
        ends = [part.finished for part in parts if part.finished is not None]
        done = len(ends) == len(parts)
        delivered, wrong = sum(p.delivered for p in parts), sum(p.wrong for p in parts)
        error = next((part.error for part in parts if part.error), "")
        error = error or (f"{wrong} chunks or sums arrived wrong" if wrong else "")
        return cls(
            flows={
                (sender, receiver): placed
                for receiver, part in reports.items()
                for sender, placed in part.placed.items()
            },
            delivered=delivered,
            verified=not error and (not done or delivered == sum(part.acked for part in parts)),
            error=error,
            retransmits=sum(part.retransmits for part in parts),
            trimmed=sum(part.trimmed for part in parts),
            paths_retired=sum(part.paths_retired for part in parts),
            longest_stall=max(part.longest_stall for part in parts),
            step_ends=[max(step) for step in zip(*(p.step_ends for p in parts), strict=False)],
            started=min(part.started for part in parts),
            finished=max(ends) if done else None,
        )

    @property
    def placed(self) -> int:
        return sum(self.flows.values())

    @property
    def step_times(self) -> list[float]:
        return [end - start for start, end in pairwise([self.started, *self.step_ends])]


class Job:
    """Made by `Lab.start_job`. As a context manager, it closes when the block ends."""

    def __init__(self, lab: "Lab", backend: Backend, name: str, spec: JobSpec) -> None:
        self._lab = lab
        self.name = name
        self.spec = spec
        self._controls = {host: backend.control(host) for host in spec.hosts}

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def launch(self, detached: bool) -> None:
        """Connect the hosts, out of band, and set them going."""
        if not self.spec.flows or len(set(self.spec.flows)) < len(self.spec.flows):
            raise BadInput("a job needs at least one flow, and none twice", "correct its hosts")
        if looped := [source for source, destination in self.spec.flows if source == destination]:
            raise BadInput(f"h{looped[0]} is at both ends", "name two different hosts")
        infos = {}
        try:
            for host, control in self._controls.items():
                infos[host] = control.call(Jobs.open_job, self.name, self.spec, detached)
            for host, control in self._controls.items():
                control.call(
                    Jobs.connect_job, self.name, {peer: infos[peer][host] for peer in infos[host]}
                )
            for control in self._controls.values():
                control.call(Jobs.start_job, self.name)
        except BaseException:
            self._controls = {host: self._controls[host] for host in infos}
            self.close()
            raise

    def status(self) -> JobStatus:
        reports = self._reports()
        if all(report.finished is not None for report in reports.values()):
            reports = self._reports()  # a receiver may have been asked before its sender finished
        return JobStatus.of(reports)

    def _reports(self) -> dict[int, HostJobStatus]:
        return {
            host: control.call(Jobs.job_status, self.name)
            for host, control in self._controls.items()
        }

    def wait(self, on_status: Callable[[JobStatus], None] | None = None) -> JobStatus:
        """Let time pass until the job ends by itself. Raises `Failed` if it ends badly."""

        def ended() -> bool:
            status = self.status()
            if on_status:
                on_status(status)
            if status.error:
                raise Failed(status.error)
            return status.finished is not None

        self._lab.wait_until(ended, None, f"the job {self.name} to end")
        return self.status()

    def halt(self) -> None:
        """Post nothing more, and return at once. What is in flight goes on to complete."""
        for control in self._controls.values():
            control.call(Jobs.halt_job, self.name)

    def stop(self) -> JobStatus:
        """Post nothing more, give what is in flight a moment to complete, and close."""
        try:
            self.halt()
            limit = self._lab.now + 100 * self._lab.sizing.base_rtt
            self._lab.wait_until(lambda: self._has_ended() or self._lab.now >= limit, None, "")
            return self.status()
        finally:
            self.close()

    def _has_ended(self) -> bool:
        status = self.status()
        return status.finished is not None or bool(status.error)

    def close(self) -> None:
        """End it at once, and free its QPs and memory."""
        for control in self._controls.values():
            with suppress(MrclabError):  # an agent that has died holds nothing to free
                control.call(Jobs.close_job, self.name)
