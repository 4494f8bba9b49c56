"""Runs a drill: each of its scenarios in turn, and then the verdict."""

import dataclasses
import os
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from mrclab.common.errors import BadValue
from mrclab.drills.judge.checks.health import Health
from mrclab.drills.judge.summary import summarise
from mrclab.drills.report import output
from mrclab.drills.result import Result
from mrclab.drills.run.player import Player
from mrclab.drills.run.recording import Recording
from mrclab.drills.spec.plan import Plan
from mrclab.drills.spec.scenario import Scenario
from mrclab.lab import BadInput, IgnoredSetting, Lab
from mrclab.lab.live import machine

Progress = Callable[[str, float], None]
"""Takes what is being done, and the share of the drill that is over."""


def run_drill(
    plan: Plan,
    out: Path | str | None = None,
    *,
    capture: bool = False,
    force: bool = False,
    lab: Lab | None = None,
    progress: Progress = lambda doing, share: None,
) -> Result:
    """Run a plan, and judge it. A check that fails gives a failed `Result`, not an exception.

    With `out`, write the results to that folder; `force` lets them replace earlier ones, and
    `capture` adds a pcapng of each run. Pass the `lab` that the plan was loaded for, if any.
    It is left repaired, and takes no other drill meanwhile. `progress` is told what is being
    done, and the share that is over.
    """
    if capture and out is None:
        raise BadInput("a capture needs a folder to go to", "give `out`")
    if not (plan.simulated or lab):
        for scenario in plan.scenarios:
            machine.check_fit(scenario.fabric, plan.switch)
    if not plan.simulated:
        _refuse_early_health_checks(plan)
    started = datetime.now(timezone.utc)
    with ExitStack() as stack:
        if lab:
            stack.enter_context(lab.claim(_holder(plan)))
        draft = None if out is None else stack.enter_context(output.result_folder(Path(out), force))
        recordings = []
        for position, scenario in enumerate(plan.scenarios):

            def report(doing: str, share: float, done: int = position) -> None:
                progress(doing, (done + share) / len(plan.scenarios))

            name = output.capture_name(position, scenario.name)
            pcap = draft / name if draft and capture else None
            recordings.append(_play(plan, scenario, lab, pcap, report))

        def simulate(scenario: Scenario) -> Recording:
            progress(f"simulating {scenario.name}, as the machine was late", 1.0)
            simulated = dataclasses.replace(plan, simulated=True, switch="sim")
            return _play(simulated, scenario, None, None, lambda doing, share: None)

        result = summarise(plan, recordings, started, simulate)
        if draft:
            progress("writing the report", 1.0)
            output.write_files(result, draft)
    return result


def _holder(plan: Plan) -> str:
    return f"the drill {plan.drill.name} (process {os.getpid()})"


def _refuse_early_health_checks(plan: Plan) -> None:
    """Loading a drill allows for the simulator's rounds of probes. A live lab's may be longer."""
    for scenario in plan.scenarios:
        for check in plan.checks_on(scenario, "health"):
            assert isinstance(check, Health)
            try:
                check.refuse_if_too_soon(scenario, live=True)
            except BadValue as error:
                raise BadInput(f"in a live lab, {error.cause}", error.remedy) from None


def _play(
    plan: Plan, scenario: Scenario, given: Lab | None, pcap: Path | None, progress: Progress
) -> Recording:
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore", IgnoredSetting)  # the plan has weighed all its runs
        lab = given or stack.enter_context(
            Lab.start(
                scenario.fabric,
                sim=plan.simulated,
                switch=plan.switch,
                seed=plan.seed,
                progress=lambda step: progress(step, 0.0),
            )
        )
        if not given:
            stack.enter_context(lab.claim(_holder(plan)))  # another process could attach to it
        if pcap:
            stack.enter_context(lab.capture(pcap, *scenario.leaves))
        # Probes delay data a little, so a check must not start them in the run that it judges.
        needs_twin = plan.checks_on(scenario, "health") and not lab.is_probing
        twin = stack.enter_context(lab.twin()) if needs_twin else None

        def report(doing: str, done: int, share: float) -> None:
            progress(f"{doing} {scenario.name}", (done + share) / (2 if twin else 1))

        player = Player(lab, plan, scenario, partial(report, "running", 0))
        recording = player.play(repair=given is not None)
        if twin:
            twin.start_probing()
            player = Player(twin, plan, scenario, partial(report, "probing", 1))
            recording.diagnoses = player.play_for_diagnoses()
    recording.capture = pcap.name if pcap else None
    return recording
