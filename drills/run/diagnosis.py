"""Asks a lab what its probes show, and notes beside the answer what was really so."""

import math
from dataclasses import dataclass

from mrclab.lab import Finding, Lab
from mrclab.topo.names import Link


@dataclass(frozen=True)
class Diagnosis:
    """What `health` found at one time."""

    findings: list[Finding]
    faulty: list[str]
    """The places that really had a fault."""
    untested: list[Link]
    """The links of which the probes have shown nothing since the newest fault began."""


def diagnose(lab: Lab, faulty: dict[str, float]) -> Diagnosis:
    """`faulty` says since when each place has been, on the lab's clock. No finding rests on it."""
    report = lab.probe_report()
    since = max(faulty.values(), default=-math.inf)
    return Diagnosis(report.findings, list(faulty), report.untested(since))
