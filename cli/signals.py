"""Turns Ctrl-C, a `kill` and a closed terminal into one `KeyboardInterrupt`."""

import math
import os
import signal
import sys
import threading
import time

PATIENCE = 5.0
"""How long further signals are ignored, since they would cut the clean-up short."""


class Interrupter:
    def __init__(self) -> None:
        self._raised_at = -math.inf

    @property
    def has_raised(self) -> bool:
        return self._raised_at > -math.inf

    def install(self) -> None:
        # A script's background jobs start deaf to SIGINT, and `kill -INT` is how it ends a capture.
        signal.signal(signal.SIGINT, self.on_signal)
        for number in signal.SIGTERM, signal.SIGHUP:
            if signal.getsignal(number) == signal.SIG_DFL:  # nohup says to go on
                signal.signal(number, self.on_signal)
        sys.unraisablehook = self._on_unraisable

    def on_signal(self, *_: object) -> None:
        if time.monotonic() - self._raised_at > PATIENCE:
            self._raised_at = time.monotonic()
            raise KeyboardInterrupt

    def _on_unraisable(self, lost: "sys.UnraisableHookArgs") -> None:
        """An interrupt that lands in a finaliser goes nowhere, so it is sent again."""
        if lost.exc_type is KeyboardInterrupt:
            threading.Timer(0.01, os.kill, [os.getpid(), signal.SIGINT]).start()
            self._raised_at = -math.inf
        else:
            sys.__unraisablehook__(lost)
