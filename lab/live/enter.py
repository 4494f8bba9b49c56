"""Runs a command on a node's network, with the caller's files, streams and rights.

Usage: FIRST_PROCESS NETWORK FOLDER NODE COMMAND...
"""

import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from mrclab.lab.live import namespaces

_PASSED_ON = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1)
_SENT_BY_KERNEL = 0x80


def python_command(module: str) -> list[str]:
    """Runs a module's `main` as `python -m` would, but imports nothing from the current folder."""
    program = f"import sys; del sys.path[0]; from {module} import main; main()"
    return [sys.executable, "-c", program]


def _join_lab(first_process: int, network: str) -> None:
    paths = [f"/proc/{first_process}/ns/user", network, f"/proc/{first_process}/ns/pid"]
    if os.path.samefile(paths[0], "/proc/self/ns/user"):
        del paths[0]
    for descriptor in [os.open(path, os.O_RDONLY) for path in paths]:
        namespaces.join(descriptor)
        os.close(descriptor)


def _become(folder: Path, node: str, command: list[str]) -> NoReturn:
    namespaces.die_with_parent()
    namespaces.unshare(namespaces.MOUNT | namespaces.UTS)
    namespaces.mount_own_views()
    with suppress(FileNotFoundError):
        namespaces.cover("/etc/hosts", folder / "hosts")
    socket.sethostname(node)
    os.environ.update(
        PATH=namespaces.search_path(), MRCLAB_HOME=str(folder.parent), MRCLAB_LAB=folder.name
    )
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"mrclab: cannot run {command[0]}: {error.strerror}; check the name", file=sys.stderr)
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


def main() -> NoReturn:
    first_process, network, folder, node, *command = sys.argv[1:]
    awaited = {*_PASSED_ON, signal.SIGCHLD}
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    try:
        _join_lab(int(first_process), network)
        # Only a child is in the lab's PID namespace, and so ends when the lab does.
        child = os.fork() or _become(Path(folder), node, command)
    except OSError as error:
        print(f"mrclab: cannot enter {node}: {error}; is the lab still up?", file=sys.stderr)
        os._exit(3)
    while True:
        received = signal.sigwaitinfo(awaited)
        if received.si_signo == signal.SIGCHLD:
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                code = os.waitstatus_to_exitcode(status)
                os._exit(code if code >= 0 else 128 - code)
        elif received.si_code != _SENT_BY_KERNEL:  # a terminal's Ctrl-C has reached it already
            os.kill(child, received.si_signo)
