"""Starting a lab's processes, and saying how they ended."""

import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from typing import Any

from mrclab.common.errors import MachineCannot
from mrclab.lab.live.folder import LabFolder
from mrclab.topo.names import Node

START_TIMEOUT = 60.0


def python_command(module: str) -> list[str]:
    """Runs a module's `main` as `python -m` would, but imports nothing from the current folder."""
    program = f"import sys; del sys.path[0]; from {module} import main; main()"
    return [sys.executable, "-c", program]


def spawn(
    folder: LabFolder, owner: object, command: list[str], **options: Any
) -> "subprocess.Popen[bytes]":
    """Start a process whose output goes to its owner's log."""
    folder.socket(owner).unlink(missing_ok=True)
    with folder.log(owner).open("ab") as log:
        options = {"stdin": subprocess.DEVNULL} | options
        return subprocess.Popen(command, stdout=log, stderr=log, **options)


def wait_until_listening(
    folder: LabFolder, owner: object, process: "subprocess.Popen[bytes]"
) -> None:
    give_up = time.monotonic() + START_TIMEOUT
    while process.poll() is None and time.monotonic() < give_up:
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(folder.socket(owner))) == 0:
                return
        time.sleep(0.01)
    how = "it never answered" if process.returncode is None else how_it_ended(process.returncode)
    last_words = folder.log_tail(owner)
    log = (
        f"Its log ends: {last_words}" if last_words else "It logged nothing; try running it by hand"
    )
    raise MachineCannot(f"{owner} did not start: {how}. {log}")


def ended(statuses: Mapping[Node, int | None]) -> dict[Node, str]:
    """How each of these nodes' processes ended, leaving out those that run."""
    return {node: how_it_ended(code) for node, code in statuses.items() if code is not None}


def how_it_ended(status: int) -> str:
    if status < 0:
        return f"its process was killed ({signal.strsignal(-status)})"
    return f"its process exited with status {status}"
