import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def test_provision_explains_itself_and_refuses_arguments():
    helped, refused = (
        subprocess.run([ROOT / "provision", word], capture_output=True, text=True)
        for word in ("--help", "now")
    )
    assert (helped.returncode, refused.returncode) == (0, 2)
    assert "sudo ./provision" in helped.stdout
    assert refused.stderr.count("\n") == 1


@pytest.mark.needs("shellcheck")
def test_the_scripts_pass_shellcheck():
    run = subprocess.run(["shellcheck", "run", "provision", ".ci/run"], cwd=ROOT)
    assert run.returncode == 0


@pytest.mark.slow
@pytest.mark.needs("vagrant")
@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({}, "validated successfully"),
        ({"MRCLAB_BOX_URL": "file:///my.box", "MRCLAB_VM_CPUS": "4"}, "validated successfully"),
        ({"MRCLAB_VM_MEMORY": "4G"}, "a whole number"),
    ],
)
def test_vagrant_reads_the_vagrantfile(tmp_path, settings, says):
    quiet = {"VAGRANT_CHECKPOINT_DISABLE": "1"}
    state = {"VAGRANT_HOME": tmp_path / "home", "VAGRANT_DOTFILE_PATH": tmp_path / "state"}
    run = subprocess.run(
        ["vagrant", "validate", "--ignore-provider"],
        cwd=ROOT, env=os.environ | quiet | state | settings, capture_output=True, text=True,
    )  # fmt: skip
    assert says in run.stdout + run.stderr
