"""`demo`."""

import os

from mrclab.cli import common
from mrclab.cli.common import SwitchOption

_NEXT_STEPS = {
    "up": "bring this fabric up, and keep it",
    "traffic start ring": "load it",
    "link down p0l0 p0s1": "break it",
    "top": "watch the hosts steer round the fault",
    "capture h0 --wireshark": "read the packets",
    "drill spine-reboot": "run an experiment, with a verdict and a report",
}


def demo(switch: SwitchOption = "auto") -> None:
    """See it all in half a minute: a write, a link flap, a spine reboot and an incast."""
    from mrclab.common.units import format_duration, format_rate, format_size
    from mrclab.lab import Failed, Lab
    from mrclab.lab.demo import SCENES, play

    def announce(step: int, text: str) -> None:
        common.say(common.styled(f"[{step}/{len(SCENES) + 1}]", "bold"), text)

    announce(1, "Bringing up a fabric.")
    with common.progress("starting") as show:
        lab = Lab.start("small", switch=switch, progress=show)
    with lab:
        common.say(
            f"      {common.describe(lab.fabric)}, on {common.SWITCH_NAMES[lab.switch_kind]}."
        )
        outcomes = []
        for step, scene in enumerate(SCENES, 2):
            announce(step, scene.story)
            with common.progress("running"):
                outcomes.append(play(lab, scene))
            common.say(f"      {outcomes[-1].remark}")
        switches = lab.status().switches

    common.say()
    common.print_table(
        ["", "goodput>", "longest stall>", "resent>", "trimmed>", "paths retired>"],
        (
            [
                scene.name, format_rate(outcome.goodput),
                format_duration(outcome.status.longest_stall), outcome.status.retransmits,
                outcome.status.trimmed, outcome.status.paths_retired,
            ]
            for scene, outcome in zip(SCENES, outcomes, strict=True)
        ),
    )  # fmt: skip
    if errors := [outcome.status.error for outcome in outcomes if not outcome.status.verified]:
        raise Failed(f"the demo's data did not arrive whole: {errors[0]}", "see `mrclab doctor`")
    total = format_size(sum(outcome.status.delivered for outcome in outcomes))
    common.say()
    common.say(common.styled(f"All {total} arrived intact.", common.GOOD), "The lab is down again.")
    common.say(
        f"Switches booted {sum(s.boots for s in switches)} times and were programmed "
        f"{sum(s.installs for s in switches)} times: the hosts alone handled each fault."
    )
    for warning in {outcome.warning for outcome in outcomes} - {""}:
        common.warn(warning)
    program = os.environ.get("MRCLAB_COMMAND", "mrclab")
    common.say("\nTry next:")
    for command, purpose in _NEXT_STEPS.items():
        common.say(f"  {program} {command:24}", common.styled(f"# {purpose}", common.QUIET))
