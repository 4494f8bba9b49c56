"""`health`."""

from mrclab.cli import common
from mrclab.cli.common import JsonOption, LabOption


def health(lab: LabOption = None, as_json: JsonOption = False) -> None:
    """Name the faulty links and switches, from the hosts' probes alone."""
    with common.attach(lab) as running:
        findings = running.health()
    if as_json:
        return common.print_json({"faults": findings})
    if not findings:
        common.say(common.styled("The probes show no fault.", common.GOOD))
    for finding in findings:
        common.say(common.styled(str(finding), common.BAD))
