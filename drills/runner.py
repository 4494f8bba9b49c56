"""Runs a drill: each of its scenarios in turn, and then the verdict."""

from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime, timezone
from pathlib import Path

from mrclab.drills.judge.summary import summarise
from mrclab.drills.report import output
from mrclab.drills.result import Result
from mrclab.drills.run.player import Player
from mrclab.drills.run.recording import Recording
from mrclab.drills.spec.plan import Plan, Scenario
from mrclab.lab import BadInput, Lab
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
    """With `out`, write the results to that folder; `force` lets them replace earlier ones.

    Pass the `lab` that the plan was loaded for, if any. It is left repaired.
    """
    if capture and out is None:
        raise BadInput("a capture needs a folder to go to", "give `out`")
    for scenario in plan.scenarios if plan.switch != "sim" and not lab else ():
        machine.check_fit(scenario.fabric, plan.switch)
    started = datetime.now(timezone.utc)
    with ExitStack() as stack:
        draft = None if out is None else stack.enter_context(output.result_folder(Path(out), force))
        recordings = []
        captures: dict[str, str] = {}
        for position, scenario in enumerate(plan.scenarios):

            def report(doing: str, share: float, done: int = position) -> None:
                progress(doing, (done + share) / len(plan.scenarios))

            pcap = (
                draft / output.capture_name(position, scenario.name) if draft and capture else None
            )
            captures |= {scenario.name: pcap.name} if pcap else {}
            recordings.append(_play(plan, scenario, lab, pcap, report))
        result = summarise(plan, recordings, started, captures)
        if draft:
            progress("writing the report", 1.0)
            output.write_files(result, draft)
    return result


def _play(
    plan: Plan, scenario: Scenario, given: Lab | None, pcap: Path | None, progress: Progress
) -> Recording:
    with ExitStack() as stack:
        lab = given or stack.enter_context(
            Lab.start(
                scenario.fabric,
                sim=plan.switch == "sim",
                switch=plan.switch,
                seed=plan.seed,
                progress=lambda step: progress(step, 0.0),
            )
        )
        if pcap:
            stack.enter_context(lab.capture(pcap, *scenario.leaves))
        player = Player(
            lab, plan, scenario, lambda share: progress(f"running {scenario.name}", share)
        )
        return player.play(repair=given is not None)
