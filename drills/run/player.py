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
from mrclab.drills.spec.plan import Plan, Scenario
from mrclab.drills.spec.timeline import Action
from mrclab.drills.spec.traffic import Workload
from mrclab.lab import Job, Lab, MrclabError
from mrclab.lab.overload import Strain
from mrclab.topo.fabric import DEFAULT_BMV2_RATE

SAMPLES = 120
SHORTEST_LIVE_SAMPLE = 0.05
MAX_SLIP = 0.25
"""The share of a live run by which its timeline may fall behind."""


@dataclasses.dataclass(frozen=True)
class _Cue:
    at: float
    work: Callable[[], None]
    needed: bool = True
    """Whether the run must go on until then, even if its traffic has ended."""


class Player:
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
        self._cursors: dict[str, int] = {}
        self._traffic_ended = False
        self._slip = 0.0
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
        lab.events(self._cursors)
        with self._stack:
            if repair:
                self._stack.callback(self._injector.clean_up)
            for action in self._scenario.actions:
                if action.at == 0:
                    self._injector.act(action, 0.0)
            stats_before = lab.stats()
            self._follow_cues()
            stats_after = lab.stats()
            recording.events = lab.events(self._cursors)
            self._injector.finish()
            self._stop_traffic()
            recording.balance = lab.count_frames() - frames
            recording.strain = self._with_slip(
                lab.strain(stats_before, stats_after, recording.balance)
            )
            if watch_tables:
                recording.rewritten = tables.written_since(tables_before, lab, self._scenario)
        recording.notes += [event.text for event in recording.events if event.kind == "crash"]
        return recording

    @property
    def _now(self) -> float:
        return self._lab.now - self._recording.origin

    def _cues(self) -> list[_Cue]:
        """Of those at one time: traffic starts, the lab is looked at, and then it is changed."""
        scenario = self._scenario
        count = min(SAMPLES, scenario.duration / scenario.sizing.frame_time)
        if self._lab.switch_kind != "sim":
            count = min(count, scenario.duration / SHORTEST_LIVE_SAMPLE)
        count = max(1, int(count))
        moments = set(map(scenario.health_moment, self._plan.checks_on(scenario, "health")))
        ending = [each for each in scenario.workloads if each.end and each.end < scenario.duration]
        cues = [
            *(_Cue(each.start, partial(self._start, each)) for each in scenario.workloads),
            *(
                _Cue(scenario.duration * (n / count), self._sample, False)
                for n in range(1, count + 1)
            ),
            *(_Cue(at, partial(self._diagnose, at)) for at in moments),
            *(_Cue(each.at, partial(self._act, each)) for each in scenario.actions if each.at),
            *(_Cue(each.end or 0, partial(self._halt, each), False) for each in ending),
        ]
        return sorted(cues, key=lambda cue: cue.at)

    def _follow_cues(self) -> None:
        cues = self._cues()
        last_needed = max(position for position, cue in enumerate(cues) if cue.needed)
        first = Sample.of(0.0, self._lab.stats(self._watched, with_paths=True), {})
        self._recording.samples.append(first)
        self._recording.origin = self._lab.now
        for position, cue in enumerate(cues):
            self._lab.sleep_until(self._recording.origin + cue.at)
            self._slip = max(self._slip, self._now - cue.at)
            cue.work()
            if self._traffic_ended and position > last_needed and cue.work == self._sample:
                return

    def _act(self, action: Action) -> None:
        self._injector.act(action, self._now)

    def _start(self, workload: Workload) -> None:
        if workload.job:
            self._jobs[workload.name] = self._stack.enter_context(self._lab.start_job(workload.job))
        for rank in range(len(workload.hosts)) if workload.command else ():
            self._commands.append(RunningCommand(self._lab, workload, rank, self._plan.folder))
            self._stack.callback(self._commands[-1].stop)

    def _halt(self, workload: Workload) -> None:
        if workload.job:
            self._jobs[workload.name].halt()
        for command in self._commands:
            if command.workload is workload:
                command.stop()

    def _sample(self) -> None:
        names = {job.name: name for name, job in self._jobs.items()}
        asked = self._now
        stats = self._lab.stats(self._watched, with_paths=True)
        sample, earlier = (
            Sample.of((asked + self._now) / 2, stats, names),
            self._recording.samples[-1],
        )
        sample.flows |= earlier.flows  # an agent that crashed has forgotten its jobs
        self._recording.samples.append(sample)
        reports = [
            each.jobs[name] for each in stats.values() for name in names if name in each.jobs
        ]
        self._traffic_ended = all(report.finished is not None for report in reports) and all(
            command.has_ended for command in self._commands
        )
        self._progress(min(1.0, sample.time / self._scenario.duration))

    def _diagnose(self, moment: float) -> None:
        faulty = list(map(str, self._injector.open))
        self._recording.diagnoses[moment] = Diagnosis(self._lab.health(), faulty)

    def _stop_traffic(self) -> None:
        recording = self._recording
        recording.commands = [command.stop() for command in self._commands]
        for finish in Job.halt, Job.stop:
            for name, job in self._jobs.items():
                try:
                    if status := finish(job):
                        recording.jobs[name] = status
                except MrclabError as error:
                    recording.job_errors[name] = str(error)

    def _with_slip(self, strain: Strain) -> Strain:
        """A run can be over before the agents have had time to show that they are late."""
        if self._slip <= MAX_SLIP * self._scenario.duration:
            return strain
        cause = f"the timeline fell {format_duration(self._slip)} behind"
        rate = min(strain.rate_to_try, DEFAULT_BMV2_RATE)
        return dataclasses.replace(strain, causes=(*strain.causes, cause), rate_to_try=rate)
