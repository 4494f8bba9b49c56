"""Drills: traffic and faults on a fabric, with a verdict and a report.

from mrclab.drills import load_drill, run_drill

result = run_drill(load_drill("link-flap", sim=True), out="results/flap")

A drill passes through the folders in turn: `spec` reads it, `run` plays and records it, `judge`
gives the verdict and `report` writes it down. `runner` joins them, and `sweep` repeats that.
"""

from mrclab.drills.judge import checks as _checks  # noqa: F401 (it registers every kind of check)
from mrclab.drills.result import Result
from mrclab.drills.runner import run_drill
from mrclab.drills.spec.load import built_in_drills, load_drill
from mrclab.drills.spec.plan import Plan

__all__ = ["Plan", "Result", "built_in_drills", "load_drill", "run_drill"]
