"""Runs the real command, and looks at the processes that a lab leaves or does not."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

COMMAND = [str(Path(sys.executable).with_name("mrclab"))]
KINDS = ["embedded", pytest.param("bmv2", marks=pytest.mark.needs("simple_switch_grpc"))]
KINDS_BMV2_SLOW = [
    "embedded",
    pytest.param("bmv2", marks=[pytest.mark.needs("simple_switch_grpc"), pytest.mark.slow]),
]


def mrclab(line, *more, status=0, **options):
    """`line` is split at spaces; `more` are further arguments, taken as they are."""
    run = subprocess.run(
        [*COMMAND, *line.split(), *map(str, more)], capture_output=True, text=True, **options
    )
    assert run.returncode == status, run.stdout + run.stderr
    assert "Traceback" not in run.stderr or "raised an exception" in run.stderr, run.stderr
    return run


def report(line, *more):
    return json.loads(mrclab(line, *more, "--json").stdout)


def background(line, *more, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([*COMMAND, *line.split(), *map(str, more)], **options)


def eventually(condition, timeout=60):
    give_up = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < give_up, "the condition never came to hold"
        time.sleep(0.02)
    return result


def processes_where(test):
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            command = (entry / "cmdline").read_text().replace("\0", " ")
            if command and test(entry):
                found[int(entry.name)] = command
    return found


def processes_of(first_process):
    """The command line of each process in a lab, by id."""
    namespace = os.readlink(f"/proc/{first_process}/ns/pid")
    return processes_where(lambda entry: os.readlink(entry / "ns/pid") == namespace)


def processes_using(home):
    """Those of any lab under this MRCLAB_HOME, alive or half dead."""
    own = os.readlink("/proc/self/ns/pid")
    marker = f"MRCLAB_HOME={home}\0".encode()
    return processes_where(
        lambda entry: (
            os.readlink(entry / "ns/pid") != own and marker in (entry / "environ").read_bytes()
        )
    )
