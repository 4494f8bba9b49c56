"""Keeps Ctrl-C out of the few steps that must not stop half way."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

ENDING_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Python's handlers of those signals back until the block has ended.

    Blocking the signals would not do: another thread can take one, and children inherit the mask.
    """
    is_main = threading.current_thread() is threading.main_thread()
    handled = [
        number for number in ENDING_SIGNALS if is_main and callable(signal.getsignal(number))
    ]
    held: list[int] = []
    handlers = {
        each: signal.signal(each, lambda number, _: held.append(number)) for each in handled
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])
