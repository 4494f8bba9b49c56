"""Checks that have no figure: they look for problems, and hold if there are none."""

from collections.abc import Mapping
from typing import ClassVar

from mrclab.drills.result import CheckResult
from mrclab.drills.run.recording import Recording
from mrclab.drills.spec.checks import Check, Criterion

MAX_SHOWN = 3


class FactCheck(Check):
    """A base for checks that `examine` a run."""

    limit: ClassVar[str]
    """What it asks for, in the report's column of limits."""

    def examine(self, recording: Recording) -> tuple[list[str], str]:
        """The problems, and what to show if there are none."""
        raise NotImplementedError

    def judge(self, criterion: Criterion, recordings: Mapping[str, Recording]) -> CheckResult:
        """Examine the criterion's run."""
        problems, all_well = self.examine(recordings[criterion.run])
        more = [f"and {len(problems) - MAX_SHOWN} more"] if len(problems) > MAX_SHOWN else []
        return CheckResult(
            name=self.label,
            check=self.check,
            run=criterion.run,
            passed=not problems,
            value=len(problems),
            unit=self.unit,
            min=None,
            max=0,
            measured="; ".join(problems[:MAX_SHOWN] + more) or all_well,
            limit=self.limit,
        )
