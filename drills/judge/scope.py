"""The part of a run that a check looks at, and the figures that all checks are made of."""

from collections.abc import Sequence
from dataclasses import dataclass

from mrclab.drills.run.readings import FlowKey, Measured, Sample, Total
from mrclab.drills.run.recording import Recording
from mrclab.drills.spec.scenario import Window
from mrclab.drills.spec.traffic import PlannedJob


class Unmeasurable(Exception):
    """The run gave nothing to measure, so the check fails. The message says why."""


@dataclass(frozen=True)
class Scope:
    """A run's recording, limited to a job and a window of time."""

    recording: Recording
    job: str | None
    """None for all of them."""
    window: Window | None
    """None for all of the run."""

    @property
    def planned(self) -> list[PlannedJob]:
        """Its jobs, except for commands."""
        jobs = self.recording.scenario.jobs
        return [job for job in jobs if job.spec and self.job in (None, job.name)]

    @property
    def jobs(self) -> list[str]:
        """Those that reported, by their names in `recording.jobs`."""
        reported = self.recording.jobs.keys() & self.recording.jobs_at_end.keys()
        return [job.name for job in self.planned if job.name in reported]

    @property
    def flows(self) -> list[FlowKey]:
        """Of all its jobs."""
        return [(job.name, *flow) for job in self.planned if job.spec for flow in job.spec.flows]

    @property
    def span(self) -> Window:
        """The window; or else the run, without its warm-up unless the traffic came to an end."""
        return self._span_of(self.flows)

    def _span_of(self, flows: Sequence[FlowKey]) -> Window:
        recording = self.recording
        if self.window is None and flows and all(recording.flow_span(f)[1] for f in flows):
            return 0.0, recording.end
        return self.window or recording.phases["whole"]

    def busy(self, flows: Sequence[FlowKey]) -> Window:
        """The part of the span from the start of the first flow to the end of the last."""
        start, end = self._span_of(flows)
        if not start < end:
            raise Unmeasurable("the run ended before that time")
        if spans := [self.recording.flow_span(flow) for flow in flows]:
            began = min(first for first, _ in spans)
            ended = max(end if last is None else last for _, last in spans)
            if ended <= start or began >= end:
                when = "ended before" if ended <= start else "not begun by"
                raise Unmeasurable(f"the traffic had {when} that time")
            return max(start, began), min(end, ended)
        return start, end

    def goodput(self, flows: Sequence[FlowKey]) -> Measured:
        """Bits a second. With no flows, as when all traffic is commands: all that was received."""

        def payload(sample: Sample) -> float:
            placed = sum(sample.flows[flow] for flow in flows) if flows else sample.planes.total()
            return 8 * placed

        start, end = self.busy(flows)
        # Outside that time these flows carry nothing, so no reading is needed at its ends.
        return self.recording.readings.growth(payload, *self._span_of(flows)) / (end - start)

    def count(self, total: Total) -> Measured:
        """How much a running total grew. Without a window, the warm-up counts too."""
        start, end = self.window or (0.0, self.recording.end)
        if not start < end:
            raise Unmeasurable("the run ended before that time")
        growth = self.recording.readings.growth(total, start, end)
        return Measured(round(growth), growth.error)

    def line_rate(self) -> float:
        """Bits a second that the ports of the senders, or else of the receivers, can carry."""
        port_rates, flows = self.recording.scenario.fabric.port_rates, self.flows
        ends = {sender for _, sender, _ in flows}, {receiver for _, _, receiver in flows}
        return min(sum(sum(port_rates(host).values()) for host in hosts) for hosts in ends)
