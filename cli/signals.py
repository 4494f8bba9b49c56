"""Turns Ctrl-C, a `kill` and a closed terminal into one `KeyboardInterrupt`."""

import math
import os
import signal
import sys
import threading
import time
import traceback
from types import FrameType

PATIENCE = 5.0
"""How long further signals are ignored, since they would cut the clean-up short."""


class Interrupter:
    def __init__(self) -> None:
        self._raised_at = -math.inf
        self._landed_in_import = False

    def install(self) -> None:
        # A script's background jobs start deaf to SIGINT, and `kill -INT` is how it ends a capture.
        signal.signal(signal.SIGINT, self.on_signal)
        for number in signal.SIGTERM, signal.SIGHUP:
            if signal.getsignal(number) == signal.SIG_DFL:  # nohup says to go on
                signal.signal(number, self.on_signal)
        sys.unraisablehook = self._on_unraisable

    def on_signal(self, number: int = signal.SIGINT, interrupted: FrameType | None = None) -> None:
        if time.monotonic() - self._raised_at > PATIENCE:
            self._raised_at = time.monotonic()
            files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(interrupted))
            self._landed_in_import = "<frozen importlib._bootstrap>" in files
            raise KeyboardInterrupt

    def caused(self, error: Exception) -> bool:
        """Whether this is the interrupt in another form, rather than a bug in the clean-up."""
        if isinstance(error, ImportError) and self._landed_in_import:
            return True  # a C extension that is being loaded drops the original
        raised_from = error.__cause__ or error.__context__
        return error.__suppress_context__ and isinstance(raised_from, KeyboardInterrupt)

    def _on_unraisable(self, lost: "sys.UnraisableHookArgs") -> None:
        """An interrupt that lands in a finaliser goes nowhere, so it is sent again."""
        if lost.exc_type is KeyboardInterrupt:
            threading.Timer(0.01, os.kill, [os.getpid(), signal.SIGINT]).start()
            self._raised_at = -math.inf
        else:
            sys.__unraisablehook__(lost)
