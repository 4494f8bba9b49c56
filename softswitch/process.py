"""A handle on the process that runs a lab's embedded switches, which is `server.py`."""

import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from mrclab.common import rpc
from mrclab.common.errors import MrclabError
from mrclab.softswitch.errors import SwitchError
from mrclab.softswitch.runtime.forwarding import PortCounts

EXIT_SECONDS = 10


class Switches(Protocol):
    """The calls that the server takes. They are declared here so that callers need no gRPC."""

    def start(self, name: str, device_id: int, path: Path, ports: dict[int, str]) -> None: ...
    def stop(self, name: str) -> None: ...
    def counts(self, name: str) -> dict[int, PortCounts]: ...


class SwitchProcess:
    """Safe to share between threads. The server ends when this process does.

    It takes calls on a socket beside `log`, so give each a log of its own, in a private folder.
    A call that fails, or has no reply after `deadline` seconds, raises SwitchError.
    """

    def __init__(self, log: Path, deadline: float = 30) -> None:
        self._log = log
        self._deadline = deadline
        self._socket = log.absolute().with_suffix(".sock")
        try:
            with log.open("ab") as output, rpc.listen(self._socket) as listener:
                self._socket.chmod(0o600)
                self._server = subprocess.Popen(
                    [sys.executable, "-m", "mrclab.softswitch.server", str(listener.fileno())],
                    pass_fds=[listener.fileno()],
                    stdin=subprocess.PIPE,  # the server ends when this closes
                    stdout=output,
                    stderr=output,
                    cwd="/",  # so that no file of the user's is taken for a module
                )
        except OSError as error:
            raise SwitchError(f"cannot start the embedded switches' process: {error}") from None

    @property
    def pid(self) -> int:
        return self._server.pid

    def exit_status(self) -> int | None:
        """None while it runs; minus the signal's number if one killed it."""
        return self._server.poll()

    def start(self, name: str, device_id: int, socket: Path, ports: Mapping[int, str]) -> None:
        """Returns when P4Runtime listens on `socket`. The switch has no program yet."""
        with self._client(name) as server:
            server.call(Switches.start, name, device_id, socket.absolute(), dict(ports))

    def stop(self, name: str) -> None:
        """Drops the switch with all its state, if it runs, and removes its socket."""
        with self._client(name) as server:
            server.call(Switches.stop, name)

    def counts(self, name: str) -> dict[int, PortCounts]:
        with self._client(name) as server:
            return server.call(Switches.counts, name)

    def close(self) -> None:
        if self._server.stdin and not self._server.stdin.closed:
            self._server.stdin.close()
            self._socket.unlink(missing_ok=True)
        try:
            self._server.wait(EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._server.kill()
            self._server.wait()

    def __enter__(self) -> "SwitchProcess":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def _client(self, name: str) -> Iterator[rpc.Client[Switches]]:
        """A connection for one call, so that threads do not wait out each other's deadlines."""
        try:
            if self.exit_status() is not None:  # the socket may be a successor's by now
                raise self._no_answer()
            client = rpc.Client[Switches](self._socket, self._no_answer, self._deadline)
            with closing(client):
                yield client
        except MrclabError as error:
            raise SwitchError(f"switch {name}: {error.cause}", error.remedy) from None

    def _no_answer(self) -> SwitchError:
        try:
            cause = f"the embedded switches' process ended with status {self._server.wait(1)}"
        except subprocess.TimeoutExpired:
            return SwitchError(f"no answer in {self._deadline:g} s", f"see {self._log}")
        with suppress(OSError, IndexError):
            cause += f" ({self._log.read_text(errors='replace').splitlines()[-1]})"
        return SwitchError(cause, f"see {self._log}")
