import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

from mrclab.cli import signals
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


def test_a_second_ctrl_c_counts_only_after_five_seconds(monkeypatch):
    interrupter, raised = signals.Interrupter(), []
    for now in 0, 0.01, 4.9, 5.1, 6:
        monkeypatch.setattr(signals, "time", SimpleNamespace(monotonic=lambda now=now: now))
        try:
            interrupter.on_signal()
        except KeyboardInterrupt:
            raised.append(now)
    assert raised == [0, 5.1]


IN_A_FINALISER = """
    class Doomed:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)
    Doomed()
    signal.pause()
"""
IN_AN_IMPORT = """
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise ImportError("initialization failed") from None
"""


@pytest.mark.parametrize("body", [IN_A_FINALISER, IN_AN_IMPORT], ids=["finaliser", "import"])
def test_an_interrupt_in_an_awkward_place_still_ends_the_command_quietly(body):
    program = "import signal\nfrom mrclab.cli.main import app, main\n"
    program += f"@app.command()\ndef work():{body}\nmain()"
    run = subprocess.run([sys.executable, "-c", program, "work"], capture_output=True, timeout=60)
    assert (run.returncode, run.stderr) == (130, b"")
