"""A Dask scheduler that does not answer is reported, whichever way it fails to."""

import socket

import pytest

from mrclab.drills.sweep import workers
from mrclab.lab import BadInput


@pytest.mark.parametrize("listens", [False, True], ids=["refuses", "accepts and is silent"])
def test_a_scheduler_that_does_not_answer_is_reported(monkeypatch, listens):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "CONNECT_TIMEOUT", 0.5)
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        if listens:
            own.listen()
        run = workers.choose(True, None, f"tcp://127.0.0.1:{own.getsockname()[1]}")
        with pytest.raises(BadInput, match="no Dask scheduler answers"):
            next(run({}))
