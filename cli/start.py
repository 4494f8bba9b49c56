"""Where the command begins. It imports next to nothing, so that Ctrl-C is quiet from the start."""

import signal


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # there is nothing to clean up yet
    from mrclab.cli import main

    main.main()
