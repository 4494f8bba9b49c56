"""What every command shares: help, usage errors, and a quick start."""

import subprocess
import sys

import pytest

from support.cli import mrclab


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("stats", "Did you mean 'status'"),
        ("link", "see `mrclab link --help`"),
        ("link down", "see `mrclab link down --help`"),
        ("link flap h0 p0l0 --count many", "see `mrclab link flap --help`"),
        ("status --lab", "requires an argument"),
        ("status --frobnicate", "No such option"),
    ],
)
def test_a_usage_error_is_one_line(line, message):
    run = mrclab(line, status=2)
    assert message in run.stderr and run.stderr.count("\n") == 1 and run.stdout == ""


@pytest.mark.parametrize("line", ["", "status -h", "link loss --help"])
def test_the_help_shows_no_flag_as_taking_a_value(line):
    shown = mrclab(line).stdout
    assert "--help" in shown and "Example: mrclab" in shown and "bool" not in shown.lower()


def test_a_client_of_a_live_lab_imports_nothing_slow():
    program = "import sys, mrclab.cli.main, mrclab.lab.live.backend; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True, cwd="/").split()
    assert not {"grpc", "mininet", "scapy", "matplotlib", "yaml"} & set(modules)
