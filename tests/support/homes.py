"""Fixtures that keep a module's live labs apart from the user's own."""

import os
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from mrclab.lab.live.backend import end_lab
from mrclab.lab.live.folder import running_labs
from support.cli import eventually, mrclab, processes_using, report


@pytest.fixture(scope="module", autouse=True)
def home():
    """A home for this module's labs, apart from the user's own. None outlives the module."""
    # Not under pytest's folder, whose path is too long for a socket's.
    folder = Path(tempfile.mkdtemp(prefix="mrclab-test-"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MRCLAB_HOME", os.fspath(folder))
        patch.delenv("MRCLAB_LAB", raising=False)
        yield folder
        for lab in running_labs():
            end_lab(lab)
    shutil.rmtree(folder)


def machine_state():
    sysctls = [*Path("/proc/sys/net/core").glob("*mem*"), Path("/proc/sys/fs/file-max")]
    return socket.if_nameindex(), [file.read_text() for file in (*sysctls, Path("/proc/net/route"))]


@pytest.fixture
def leaves_nothing(home):
    before = machine_state()
    yield
    for lab in report("list"):
        mrclab("down --lab", lab["name"])
    eventually(lambda: not processes_using(home))
    assert (os.listdir(home), machine_state()) == ([], before)
