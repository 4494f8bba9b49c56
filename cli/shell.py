"""`mrclab shell`."""

import os
import signal
import subprocess
import sys

from mrclab.cli.common import LabOption, attach

_NOT_AT_THE_PROMPT = ("shell", "up")


def shell(lab: LabOption = None) -> None:
    """Open Mininet's prompt on the running lab. Leaving it leaves the lab up.

    `h0 ping h5`, `pingall`, `net`, `links`, `iperf` and `link A B down` work as in Mininet.
    So do mrclab's commands, such as `write h0 h5 --size 1MiB`. A script can be piped in.
    """
    from mrclab.cli.main import COMMANDS
    from mrclab.lab.prompt.commands import interact

    names = [name for panel in COMMANDS.values() for name in panel]
    # Mininet's prompt takes an interrupt as Ctrl-C and goes on, so these must not become one.
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # every one counts at a prompt
    with attach(lab) as running:
        os.environ["MRCLAB_LAB"] = running.name
        interact(running, [name for name in names if name not in _NOT_AT_THE_PROMPT], _run)


def _run(arguments: list[str]) -> None:
    """In a process of its own, since some commands replace theirs."""
    from mrclab.lab.live.enter import python_command

    program = python_command("mrclab.cli.start")
    stdin = None if sys.stdin.isatty() else subprocess.DEVNULL
    sys.stdout.flush()
    with subprocess.Popen([*program, *arguments], stdin=stdin) as command:
        while command.returncode is None:
            try:
                command.wait()
            except KeyboardInterrupt:
                continue  # the command has had the Ctrl-C too, and is cleaning up
