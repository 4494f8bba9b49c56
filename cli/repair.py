"""`repair`."""

from mrclab.cli import common
from mrclab.cli.common import LabOption


def repair(lab: LabOption = None) -> None:
    """Clear every injected fault."""
    with common.attach(lab) as running:
        with common.progress("repairing"):
            faults = running.repair()
        warnings = running.status().warnings
    common.say(f"Cleared {common.count(len(faults), 'fault')}." if faults else "Nothing to repair.")
    for warning in warnings:
        common.warn(warning)
