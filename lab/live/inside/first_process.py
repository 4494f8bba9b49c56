"""A lab's first process. It makes the namespaces, starts the supervisor, and reaps orphans.

When it dies, for whatever reason, the kernel kills the rest and removes their interfaces.
Usage: FOLDER LOCK LIFELINE, the last two being inherited descriptors.
"""

import os
import signal
import sys
from pathlib import Path

from mrclab.common import rpc
from mrclab.lab.live import namespaces


def main() -> None:
    folder, lock, lifeline = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    namespaces.become_root_of_own_namespaces(namespaces.NETWORK | namespaces.PID | namespaces.MOUNT)
    if os.fork():
        os._exit(0)
    namespaces.mount_own_views()
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: os._exit(0))

    # Whoever connects is told the id of the process that listened, which must be this one.
    listener = rpc.listen(Path(folder, "lab.sock"))
    listener.set_inheritable(True)
    os.set_inheritable(lock, False)
    arguments = [sys.executable, "-m", "mrclab.lab.live.inside.supervisor", folder]
    arguments += [str(listener.fileno()), str(lifeline)]
    supervisor = os.posix_spawn(sys.executable, arguments, os.environ)
    listener.close()
    os.close(lifeline)
    while os.wait()[0] != supervisor:
        pass
    os._exit(0)


if __name__ == "__main__":
    main()
