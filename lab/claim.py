"""A claim on a lab, which one user at a time can hold."""

import fcntl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mrclab.common.errors import BadInput


def _taken(lab: str, holder: str) -> BadInput:
    return BadInput(
        f"the lab {lab} is in use by {holder}", "wait for it to end, or use another lab"
    )


class LocalClaim:
    """On a lab that only this process can reach."""

    def __init__(self, lab: str) -> None:
        self._lab = lab
        self._guard = threading.Lock()
        self._holder: str | None = None

    @contextmanager
    def held_by(self, holder: str) -> Iterator[None]:
        with self._guard:
            if self._holder is not None:
                raise _taken(self._lab, self._holder)
            self._holder = holder
        try:
            yield
        finally:
            self._holder = None


@contextmanager
def claim_folder(folder: Path, holder: str) -> Iterator[None]:
    """On a live lab. It is a lock on a file, which the kernel frees however its process ends."""
    with (folder / "claim").open("a+", encoding="utf-8", errors="replace") as claim:
        # The guard makes one step of locking and signing, so that a rival reads the right name.
        with (folder / "claim.guard").open("w") as guard:
            fcntl.flock(guard, fcntl.LOCK_EX)
            try:
                fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                claim.seek(0)
                raise _taken(folder.name, claim.read()) from None
            claim.truncate(0)
            claim.write(holder)
            claim.flush()
        try:
            yield
        finally:
            fcntl.flock(claim, fcntl.LOCK_UN)  # a child that was forked would keep it
