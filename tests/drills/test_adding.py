"""A new check, or a new built-in drill, is one new file. Each is tried in a copy of drills/."""

import json
import shutil

import pytest

from support.cli import mrclab, report
from support.drills import OUTAGE, drill_file, small_drill
from support.surface import ROOT

CHECK = """\
from mrclab.common.fields import setting
from mrclab.drills.judge.figure import InPhase, Scope
from mrclab.drills.spec.checks import register_check


@register_check("plane-share", "share of one plane", "share")
class PlaneShare(InPhase):
    plane: int = setting(0, "Which plane.", ge=0)

    def measure(self, scope: Scope) -> float:
        total = scope.count(lambda sample: sample.planes.total())
        return scope.count(lambda sample: sample.planes[self.plane]) / total
"""


@pytest.fixture
def drills(tmp_path, monkeypatch):
    """A copy of the folder, which commands use instead of the installed one."""
    copy = shutil.copytree(ROOT / "drills", tmp_path / "source/mrclab/drills")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "source"))
    return copy


def test_a_new_check_is_one_file(drills, tmp_path):
    (drills / "judge/checks/plane_share.py").write_text(CHECK)
    check = {"check": "plane-share", "plane": 1, "phase": "during", "min": "95%"}
    file = drill_file(tmp_path, timeline=[OUTAGE | {"target": "h0-p0l0"}], checks=[check])
    result = report("drill --sim", file, "--out", tmp_path / "out")
    assert result["checks"][-1]["name"] == "share of one plane during the faults"
    assert result["settings"]["checks"][0]["plane"] == 1

    def refusal(assignment):
        return mrclab("drill --sim", file, "--set", assignment, status=2).stderr

    assert "did you mean plane-share?" in refusal("checks.0.check=plane-shar")
    assert "checks.0.plane: means nothing for trims" in refusal("checks.0.check=trims")


def test_a_new_built_in_drill_is_one_file(drills, tmp_path):
    (drills / "builtin/mine.yaml").write_text(json.dumps(small_drill(summary="Mine.")))
    assert {each["name"]: each["summary"] for each in report("drill --list")}["mine"] == "Mine."
    assert report("drill mine --sim --out", tmp_path / "out")["passed"]
