import subprocess
import sys
from types import SimpleNamespace

import pytest

from mrclab.cli import signals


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


def command(body, folder=None):
    program = "import signal\nfrom mrclab.cli.main import app, main\n"
    program += f"@app.command()\ndef work():{body}\nmain()"
    line = [sys.executable, "-c", program, "work"]
    return subprocess.run(line, capture_output=True, timeout=60, cwd=folder)


@pytest.mark.parametrize("body", [IN_A_FINALISER, IN_AN_IMPORT], ids=["finaliser", "import"])
def test_an_interrupt_in_an_awkward_place_still_ends_the_command_quietly(body):
    run = command(body)
    assert (run.returncode, run.stderr) == (130, b"")


SURVIVES_IT = """
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        pass
"""


def test_an_extension_that_drops_the_interrupt_as_it_loads_ends_the_command_quietly(tmp_path):
    module = f"import signal\nif True:{SURVIVES_IT}raise ImportError('initialization failed')"
    (tmp_path / "extension.py").write_text(module)
    run = command(" import extension", tmp_path)
    assert (run.returncode, run.stderr) == (130, b"")


@pytest.mark.parametrize("bug", ["ValueError", "ImportError"])
@pytest.mark.parametrize(
    "before",
    [SURVIVES_IT, "\n    try:\n        signal.raise_signal(signal.SIGINT)\n    finally:\n    "],
    ids=["afterwards", "in the clean-up"],
)
def test_a_real_exception_after_ctrl_c_is_shown(before, bug):
    run = command(f"{before}    raise {bug}('a bug')")
    assert run.returncode == 1 and f"{bug}: a bug".encode() in run.stderr
