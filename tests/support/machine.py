"""Lets a live test have every core, by making the other workers wait between their tests."""

import fcntl
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

LOCKS = "MRCLAB_TEST_LOCKS"


def make_locks():
    """Before the workers start, so that they inherit the folder's name."""
    folder = tempfile.TemporaryDirectory(prefix="mrclab-test-locks-")
    os.environ[LOCKS] = folder.name
    return folder


@contextmanager
def _lock(name, kind):
    with Path(os.environ[LOCKS], name).open("w") as file:
        fcntl.flock(file, kind)
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # a forked child may keep the file open


@contextmanager
def shared():
    with _lock("queue", fcntl.LOCK_EX):  # or a busy worker could overtake `alone` for ever
        pass
    with _lock("cores", fcntl.LOCK_SH):
        yield


@contextmanager
def alone():
    with _lock("queue", fcntl.LOCK_EX), _lock("cores", fcntl.LOCK_EX):
        yield
