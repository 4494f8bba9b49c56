import os
import signal
from pathlib import Path

import pytest

from mrclab.common.files import scratch_folder, whole_file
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


@pytest.mark.parametrize(
    ("owner", "call", "make"),
    [(os, "mkdir", scratch_folder), (Path, "open", lambda folder: whole_file(folder / "out"))],
    ids=["folder", "file"],
)
def test_an_interrupt_just_as_a_draft_is_made_leaves_nothing(
    owner, call, make, tmp_path, monkeypatch
):
    real = getattr(owner, call)

    def interrupted(*arguments):
        made = real(*arguments)
        signal.raise_signal(signal.SIGINT)
        return made

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, call, interrupted)
        with make(tmp_path):
            pass
    signal.signal(signal.SIGINT, before)
    assert os.listdir(tmp_path) == []
