"""A handle on the process that runs a lab's embedded switches.

Requests and replies are lines of JSON on the server's standard input and output.
"""

import concurrent.futures
import contextlib
import itertools
import json
import subprocess
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from mrclab.softswitch.errors import SwitchError

EXIT_SECONDS = 10


@dataclass(frozen=True)
class PortCounts:
    """Frames since the switch started. The drops are those that the P4 program never saw."""

    received: int
    sent: int
    receive_drops: int  # the loop fell behind, or the frame was over 9,216 bytes
    send_drops: int  # the interface was down, its queue full, or its MTU too small


class SwitchProcess:
    """Safe to share between threads. The server ends when this process does.

    A request that fails, or has no reply after `deadline` seconds, raises SwitchError.
    """

    def __init__(self, log: Path, deadline: float = 30) -> None:
        self._log = log
        self._deadline = deadline
        try:
            with log.open("ab") as errors:
                # From the root folder, so that no file of the user's is taken for a module.
                self._server = subprocess.Popen(
                    [sys.executable, "-m", "mrclab.softswitch.server"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    cwd="/",
                )
        except OSError as error:
            raise SwitchError(f"cannot start the embedded switches' process: {error}") from None
        self._requests = cast(IO[bytes], self._server.stdin)
        self._writing = threading.Lock()
        self._numbers = itertools.count()
        self._waiting: dict[int, concurrent.futures.Future[dict[str, Any]]] = {}
        self._ended = threading.Event()
        threading.Thread(target=self._read_replies, name="switch replies", daemon=True).start()

    @property
    def pid(self) -> int:
        return self._server.pid

    def exit_status(self) -> int | None:
        """None while it runs; minus the signal's number if one killed it."""
        return self._server.poll()

    def start(self, name: str, device_id: int, socket: Path, ports: Mapping[int, str]) -> None:
        """Returns when P4Runtime listens on `socket`. The switch has no program yet."""
        path = str(socket.absolute())
        self._ask("start", name=name, device_id=device_id, path=path, ports=list(ports.items()))

    def stop(self, name: str) -> None:
        """Drops the switch with all its state, if it runs, and removes its socket."""
        self._ask("stop", name=name)

    def counts(self, name: str) -> dict[int, PortCounts]:
        return {port: PortCounts(*counts) for port, counts in self._ask("counts", name=name)}

    def close(self) -> None:
        with self._writing, contextlib.suppress(BrokenPipeError):
            self._requests.close()
        try:
            self._server.wait(EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._server.kill()
            self._server.wait()

    def __enter__(self) -> "SwitchProcess":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _ask(self, command: str, **arguments: object) -> Any:
        number = next(self._numbers)
        pending = self._waiting[number] = concurrent.futures.Future()
        line = json.dumps({"id": number, "command": command, "arguments": arguments}) + "\n"
        try:
            with self._writing:
                if self._ended.is_set() or self._requests.closed:
                    raise BrokenPipeError
                self._requests.write(line.encode())
                self._requests.flush()
            reply = pending.result(self._deadline)
        except (BrokenPipeError, concurrent.futures.CancelledError):
            reply = {"error": self._describe_end()}
        except concurrent.futures.TimeoutError:
            reply = {"error": f"no answer in {self._deadline:g} s; see {self._log}"}
        finally:
            del self._waiting[number]
        if "error" in reply:
            raise SwitchError(f"switch {arguments['name']}: {reply['error']}")
        return reply["result"]

    def _read_replies(self) -> None:
        with cast(IO[bytes], self._server.stdout) as replies:
            for line in replies:
                if not line.endswith(b"\n"):
                    break
                reply = json.loads(line)
                if pending := self._waiting.get(reply["id"]):
                    pending.set_result(reply)
        self._ended.set()
        for pending in self._waiting.copy().values():
            pending.cancel()

    def _describe_end(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._server.wait(1)
        description = f"the embedded switches' process ended with status {self._server.returncode}"
        with contextlib.suppress(OSError, IndexError):
            description += f" ({self._log.read_text(errors='replace').splitlines()[-1]})"
        return f"{description}; see {self._log}"
