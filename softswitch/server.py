"""The process of all embedded switches of a lab. `process.SwitchProcess` starts and drives it."""

import asyncio
import logging
import os
import resource
import signal
import socket
import sys
import threading
from collections.abc import Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import grpc

from mrclab.common import rpc
from mrclab.softswitch.errors import SwitchError
from mrclab.softswitch.p4runtime.service import Service
from mrclab.softswitch.process import Switches
from mrclab.softswitch.runtime.forwarding import ForwardingLoop, PortCounts, Ports

log = logging.getLogger("softswitch")

T = TypeVar("T")

MAX_SOCKET_PATH = 107
GRPC_OPTIONS = [("grpc.max_receive_message_length", 256 << 20)]


@dataclass(frozen=True)
class Switch:
    ports: Ports
    server: grpc.aio.Server
    path: Path


class RunningSwitches(Switches):
    """Calls come one at a time. Each runs on gRPC's event loop, which alone touches a switch."""

    def __init__(self) -> None:
        self._event_loop = asyncio.get_running_loop()
        self._forwarding: ForwardingLoop | None = None
        self._running: dict[str, Switch] = {}

    def start(self, name: str, device_id: int, path: Path, ports: dict[int, str]) -> None:
        self._wait_for(self._start(name, device_id, path, ports))

    def stop(self, name: str) -> None:
        self._wait_for(self._stop(name))

    def counts(self, name: str) -> dict[int, PortCounts]:
        return self._wait_for(self._counts(name))

    def _wait_for(self, call: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(call, self._event_loop).result()

    async def _start(self, name: str, device_id: int, path: Path, ports: dict[int, str]) -> None:
        if name in self._running:
            raise SwitchError("it is running already", "stop it first")
        _check_address(path)
        self._forwarding = self._forwarding or ForwardingLoop()
        opened = Ports(self._forwarding, ports)
        service = Service(name, device_id, opened.run)
        server = grpc.aio.server(handlers=[service.handler()], options=GRPC_OPTIONS)
        try:
            server.add_insecure_port(f"unix:{quote(bytes(path))}")  # gRPC reads it as a URI
        except RuntimeError:
            opened.close()
            raise SwitchError(f"cannot listen on {path}", "is its folder writable?") from None
        self._running[name] = Switch(opened, server, path)
        await server.start()
        log.info("%s: started with %d ports", name, len(ports))

    async def _stop(self, name: str) -> None:
        if switch := self._running.pop(name, None):
            switch.ports.close()
            await switch.server.stop(grace=None)
            switch.path.unlink(missing_ok=True)
            log.info("%s: stopped", name)

    async def _counts(self, name: str) -> dict[int, PortCounts]:
        if name not in self._running:
            raise SwitchError("it is not running")
        return self._running[name].ports.counts()

    def abandon(self) -> None:
        """Frees what would outlast the process, or delay its end."""
        for switch in self._running.values():
            switch.ports.close()
            switch.path.unlink(missing_ok=True)
        if self._forwarding:
            self._forwarding.closers.shutdown()


def _check_address(path: Path) -> None:
    """gRPC would take the name away from a socket that is still in use."""
    if len(bytes(path)) > MAX_SOCKET_PATH:
        raise SwitchError(f"{path} is too long for a socket: over {MAX_SOCKET_PATH} bytes")
    if not path.parent.is_dir():
        raise SwitchError(f"cannot listen on {path}: there is no folder {path.parent}")
    if not os.path.lexists(path):
        return
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(path))
        except ConnectionRefusedError:
            if path.is_socket():
                return
        except BlockingIOError:
            pass
    raise SwitchError(f"the address {path} is taken", "stop what uses it, or choose another")


def _answer_calls(listener: socket.socket, switches: Switches) -> None:
    while True:
        rpc.serve(listener.accept()[0], switches)


async def serve(listener: socket.socket) -> None:
    """Until SIGTERM, or until standard input closes, as it does when the parent ends."""
    ended = asyncio.Event()
    asyncio.get_running_loop().add_reader(sys.stdin, ended.set)
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, ended.set)
    switches = RunningSwitches()
    threading.Thread(target=_answer_calls, args=(listener, switches), daemon=True).start()
    await ended.wait()
    switches.abandon()
    # An orderly end of hundreds of gRPC servers takes seconds, and saves nothing.
    os._exit(0)


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    os.umask(0o077)
    _, max_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max_files, max_files))
    asyncio.run(serve(socket.socket(fileno=int(sys.argv[1]))))


if __name__ == "__main__":
    main()
