"""Where the command begins. It imports next to nothing, so that Ctrl-C is quiet from the start."""

import atexit
import gc
import signal


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # there is nothing to clean up yet
    atexit.register(gc.freeze)  # collecting garbage at exit is a quarter of a short command's time
    from mrclab.cli import main

    main.main()
