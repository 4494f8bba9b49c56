import signal

import pytest

from mrclab.common.interrupts import uninterrupted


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
