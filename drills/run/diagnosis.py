"""Asks a lab what its probes show, and notes beside the answer what was really so."""

import math
from dataclasses import dataclass

from mrclab.drills.run.recording import Diagnosis
from mrclab.lab import Lab
from mrclab.topo.names import Link


@dataclass(frozen=True)
class ProbedDiagnosis(Diagnosis):
    """With the gaps in its evidence."""

    untested: list[Link]
    """The links of which the probes have shown nothing since the newest fault began."""


def diagnose(lab: Lab, faulty: dict[str, float]) -> ProbedDiagnosis:
    """`faulty` says since when each place has been, on the lab's clock. No finding rests on it."""
    report = lab.probe_report()
    since = max(faulty.values(), default=-math.inf)
    return ProbedDiagnosis(report.findings, list(faulty), report.untested(since))
