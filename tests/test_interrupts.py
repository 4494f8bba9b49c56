import signal

import pytest

from mrclab.cli import main
from mrclab.topo.interrupts import uninterrupted


def test_an_interrupt_waits_for_the_end_of_the_outermost_block():
    steps = []
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), uninterrupted():
        with uninterrupted():
            signal.raise_signal(signal.SIGINT)
            steps.append("inner")
        steps.append("outer")
    assert steps == ["inner", "outer"]
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def test_a_second_ctrl_c_counts_only_after_five_seconds(monkeypatch):
    interrupt, raised = main._Interrupter(), []
    for now in 0, 0.01, 4.9, 5.1, 6:
        monkeypatch.setattr(main.time, "monotonic", lambda now=now: now)
        try:
            interrupt()
        except KeyboardInterrupt:
            raised.append(now)
    assert raised == [0, 5.1]
