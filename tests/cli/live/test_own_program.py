"""The worked example of a user's own P4, followed as the manual gives it."""

import shutil
from pathlib import Path

import pytest

from support.cli import mrclab

EXAMPLE = Path(__file__).parents[3] / "examples/step_marking"

pytestmark = [pytest.mark.live, pytest.mark.slow, pytest.mark.needs("p4c-bm2-ss")]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own") / "my-switch"
    mrclab("new p4", folder)
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
    assert "mrclab compile" in mrclab("drill --sim", folder / "drill.yaml", status=2).stderr
    mrclab("compile", folder)
    return folder


@pytest.mark.parametrize(
    "where",
    [
        "--sim",
        "--switch embedded",
        pytest.param("--switch bmv2", marks=pytest.mark.needs("simple_switch_grpc")),
    ],
)
def test_step_marking_passes_its_drill(program, where, tmp_path):
    assert "PASSED" in mrclab(f"drill {where}", program / "drill.yaml", cwd=tmp_path).stdout
