"""How long the writes of a stream took (the paper's section 5.2.1)."""

import math

from mrclab.common.fields import Label, setting
from mrclab.drills.judge.checks.work import CompletionTime
from mrclab.drills.judge.scope import Scope, Unmeasurable
from mrclab.drills.run.readings import Measured
from mrclab.drills.spec.checks import register_check
from mrclab.drills.spec.traffic import PlannedJob
from mrclab.workloads.latencies import Latencies


@register_check("latency", "write latency", "time")
class Latency(CompletionTime):
    """From the posting of a write until its completion, at its sender."""

    percentile: Label = setting("100", "Judge the write at this rank, like 50 or 99.9.")

    wanted_job = "give a stream a `message_size`"

    def can_judge(self, job: PlannedJob) -> bool:
        return bool(job.spec and job.spec.message_size)

    def measure(self, scope: Scope) -> float:
        """Writes still in flight at the run's end count, as they may be the slowest of all."""
        recording = scope.recording
        jobs = [job.name for job in scope.planned if self.can_judge(job)]
        if silent := [name for name in jobs if name not in recording.jobs]:
            raise Unmeasurable(f"the job {silent[0]} did not report")
        parts = (part for name in jobs for part in recording.jobs[name].latencies.values())
        latencies = Latencies.merged(parts)
        if not latencies.posted:
            raise Unmeasurable("no write was posted")
        low, high = latencies.percentile(100 * self._share())
        if high == math.inf:
            left = latencies.posted - latencies.completed
            raise Unmeasurable(f"{left} of {latencies.posted} writes never completed")
        return Measured(high, high - low)
