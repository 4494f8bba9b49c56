"""How far a run got with its finite work."""

from mrclab.drills.result import FlowResult, Work
from mrclab.drills.run.recording import Recording
from mrclab.drills.spec.traffic import PlannedJob


def flow_results(recording: Recording) -> list[FlowResult]:
    """One for each finite flow."""
    return [
        FlowResult(
            job=job.name,
            source=f"h{source}",
            destination=f"h{destination}",
            bytes=size,
            start=recording.flow_span((job.name, source, destination))[0],
            end=recording.completion((job.name, source, destination)),
        )
        for job in recording.scenario.jobs
        for (source, destination), size in job.work.items()
    ]


def work_of(recording: Recording, job: PlannedJob) -> Work | None:
    """None for a job that has no set amount to do."""
    if not (job.spec and job.work):
        return None
    status = recording.jobs_at_end.get(job.name)
    open_flows = [flow for flow in job.work if recording.completion((job.name, *flow)) is None]
    placed = status.flows if status else {}
    steps = job.spec.steps
    return Work(
        bytes=sum(job.work.values()),
        bytes_left=sum(job.work[flow] - placed.get(flow, 0) for flow in open_flows),
        flows=len(job.work),
        flows_left=len(open_flows),
        steps=steps,
        steps_left=None if steps is None else steps - (len(status.step_ends) if status else 0),
    )
