"""Plays one scenario on a lab, and records what happens."""

import dataclasses
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from mrclab.common.units import format_duration
from mrclab.drills.run import tables
from mrclab.drills.run.commands import RunningCommand
from mrclab.drills.run.injector import Injector
from mrclab.drills.run.recording import Diagnosis, Recording, Sample
from mrclab.drills.spec.plan import Plan
from mrclab.drills.spec.scenario import Scenario
from mrclab.drills.spec.timeline import Action
from mrclab.drills.spec.traffic import PlannedJob
from mrclab.lab import Job, Lab, MrclabError
from mrclab.lab.observe.overload import OverloadReport
from mrclab.topo.clos import DEFAULT_BMV2_RATE

SAMPLES = 120
MIN_LIVE_INTERVAL = 0.05
"""Seconds between the samples of a live run."""
MAX_LAG = 0.25
"""The share of a live run by which its timeline may fall behind."""


@dataclasses.dataclass(frozen=True)
class _Task:
    """Something to do, `at` seconds after the traffic starts."""

    at: float
    work: Callable[[], None]
    needed: bool = True
    """Whether the run must go on until then, even if its traffic has ended."""


class Player:
    """Starts the traffic, takes samples and injects faults, each at its time."""

    def __init__(
        self, lab: Lab, plan: Plan, scenario: Scenario, progress: Callable[[float], None]
    ) -> None:
        self._lab = lab
        self._plan = plan
        self._scenario = scenario
        self._progress = progress
        self._recording = Recording(scenario)
        self._injector = Injector(lab, self._recording)
        self._jobs: dict[str, Job] = {}
        self._commands: list[RunningCommand] = []
        self._stack = ExitStack()
        self._traffic_ended = False
        self._lag = 0.0
        self._watched = scenario.hosts if len(scenario.hosts) < lab.fabric.host_count else None

    def play(self, repair: bool) -> Recording:
        """With `repair`, the lab is left without faults however the run ends."""
        lab, recording = self._lab, self._recording
        if faults := lab.injected:
            recording.notes.append(f"the lab had faults already: {', '.join(map(str, faults))}")
        if self._plan.checks_on(self._scenario, "health"):
            lab.start_probing()
        watch_tables = bool(self._plan.checks_on(self._scenario, "static-tables"))
        tables_before = tables.read(lab, self._scenario) if watch_tables else {}
        frames = lab.count_frames()
        cursors: dict[str, int] = {}
        lab.events(cursors)  # moves the cursors past all that came before the drill
        with self._stack:
            if repair:
                self._stack.callback(self._injector.clean_up)
            for action in self._scenario.actions:
                if action.at == 0:
                    self._injector.act(action, 0.0)
            stats_before = lab.stats()
            self._follow_schedule()
            stats_after = lab.stats()
            recording.events = lab.events(cursors)
            self._injector.finish()
            self._stop_traffic()
            recording.frames = lab.count_frames() - frames
            machine = lab.overload_report(stats_before, stats_after, recording.frames)
            recording.machine = self._with_lag(machine)
            if watch_tables:
                recording.rewritten = tables.written_since(tables_before, lab, self._scenario)
        recording.notes += [event.text for event in recording.events if event.kind == "crash"]
        return recording

    @property
    def _now(self) -> float:
        return self._lab.now - self._recording.origin

    def _schedule(self) -> list[_Task]:
        """Of tasks at one time: traffic starts, the lab is looked at, and then it is changed."""
        scenario, duration = self._scenario, self._scenario.duration
        count = min(SAMPLES, duration / scenario.sizing.frame_time)
        if not self._lab.capabilities.virtual_time:
            count = min(count, duration / MIN_LIVE_INTERVAL)
        count = max(1, int(count))
        sample_times = [duration * (n / count) for n in range(1, count + 1)]
        health_checks = self._plan.checks_on(scenario, "health")
        health_times = {scenario.health_time(check.at) for check in health_checks}
        ends = [(job.end, job) for job in scenario.jobs if job.end and job.end < duration]
        tasks = [
            *(_Task(job.start, partial(self._start, job)) for job in scenario.jobs),
            *(_Task(at, self._sample, needed=False) for at in sample_times),
            *(_Task(at, partial(self._diagnose, at)) for at in health_times),
            *(_Task(each.at, partial(self._act, each)) for each in scenario.actions if each.at),
            *(_Task(at, partial(self._halt, job), needed=False) for at, job in ends),
        ]
        return sorted(tasks, key=lambda task: task.at)

    def _follow_schedule(self) -> None:
        """To its end, or to the first sample that finds the traffic over and no task needed."""
        tasks = self._schedule()
        last_needed = max(position for position, task in enumerate(tasks) if task.needed)
        first = Sample.of(0.0, self._lab.stats(self._watched, with_paths=True), {})
        self._recording.samples.append(first)
        self._recording.origin = self._lab.now
        for position, task in enumerate(tasks):
            self._lab.sleep_until(self._recording.origin + task.at)
            self._lag = max(self._lag, self._now - task.at)
            task.work()
            if self._traffic_ended and position > last_needed and task.work == self._sample:
                return

    def _act(self, action: Action) -> None:
        self._injector.act(action, self._now)

    def _start(self, job: PlannedJob) -> None:
        if job.spec:
            self._jobs[job.name] = self._stack.enter_context(self._lab.start_job(job.spec))
            return
        for rank in range(len(job.hosts)):
            self._commands.append(RunningCommand(self._lab, job, rank, self._plan.folder))
            self._stack.callback(self._commands[-1].stop)

    def _halt(self, job: PlannedJob) -> None:
        if job.spec:
            self._jobs[job.name].halt()
        for command in self._commands:
            if command.job is job:
                command.stop()

    def _sample(self) -> None:
        samples = self._recording.samples
        names = {job.name: name for name, job in self._jobs.items()}
        asked = self._now
        stats = self._lab.stats(self._watched, with_paths=True)
        sample = Sample.of((asked + self._now) / 2, stats, names)
        sample.flows |= samples[-1].flows  # an agent that crashed has forgotten its jobs
        samples.append(sample)
        parts = [host.jobs[name] for host in stats.values() for name in names if name in host.jobs]
        jobs_ended = all(part.finished is not None for part in parts)
        self._traffic_ended = jobs_ended and all(each.has_ended for each in self._commands)
        self._progress(min(1.0, sample.time / self._scenario.duration))

    def _diagnose(self, at: float) -> None:
        faulty = list(map(str, self._injector.open))
        self._recording.diagnoses[at] = Diagnosis(self._lab.health(), faulty)

    def _stop_traffic(self) -> None:
        recording = self._recording
        recording.commands = [command.stop() for command in self._commands]
        for finish in Job.halt, Job.stop:  # all stop sending before any is waited for
            for name, job in self._jobs.items():
                try:
                    if status := finish(job):
                        recording.jobs[name] = status
                except MrclabError as error:
                    recording.job_errors[name] = str(error)

    def _with_lag(self, report: OverloadReport) -> OverloadReport:
        """A late timeline is overload too: a short run can end before any agent is seen late."""
        if self._lag <= MAX_LAG * self._scenario.duration:
            return report
        cause = f"the timeline fell {format_duration(self._lag)} behind"
        rate = min(report.rate_to_try, DEFAULT_BMV2_RATE)
        return dataclasses.replace(report, causes=(*report.causes, cause), rate_to_try=rate)
