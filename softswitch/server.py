"""The process of all embedded switches of a lab. `process.SwitchProcess` starts and drives it."""

import asyncio
import json
import logging
import os
import resource
import signal
import socket
import sys
from collections import defaultdict
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import grpc

from mrclab.softswitch.errors import BuildError, SwitchError
from mrclab.softswitch.p4runtime.service import Service
from mrclab.softswitch.runtime.forwarding import ForwardingLoop, Ports

log = logging.getLogger("softswitch")

MAX_SOCKET_PATH = 107
GRPC_OPTIONS = [("grpc.max_receive_message_length", 256 << 20)]


@dataclass(frozen=True)
class Switch:
    ports: Ports
    server: grpc.aio.Server
    path: Path


class Switches:
    def __init__(self) -> None:
        self._loop: ForwardingLoop | None = None
        self._running: dict[str, Switch] = {}
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def answer(self, request: dict[str, Any]) -> None:
        commands: dict[str, Any] = {"start": self.start, "stop": self.stop, "counts": self.counts}
        arguments = request["arguments"]
        try:
            async with self._turns[arguments["name"]]:
                reply = {"result": await commands[request["command"]](**arguments)}
        except (SwitchError, BuildError, OSError) as error:
            log.error("%s: %s", arguments["name"], error)
            reply = {"error": str(error)}
        except Exception as error:  # one bad request must not take the other switches down
            log.exception("%s failed", request)
            reply = {"error": repr(error)}
        print(json.dumps({"id": request["id"], **reply}), flush=True)

    async def start(
        self, name: str, device_id: int, path: str, ports: list[tuple[int, str]]
    ) -> None:
        if name in self._running:
            raise SwitchError("it is running already; stop it first")
        _check_address(Path(path))
        self._loop = self._loop or ForwardingLoop()
        opened = Ports(self._loop, dict(ports))
        service = Service(name, device_id, opened.run)
        server = grpc.aio.server(handlers=[service.handler()], options=GRPC_OPTIONS)
        try:
            server.add_insecure_port(f"unix:{_escape(path)}")
        except RuntimeError:
            opened.close()
            raise SwitchError(f"cannot listen on {path}; is its folder writable?") from None
        self._running[name] = Switch(opened, server, Path(path))
        await server.start()
        log.info("%s: started with %d ports", name, len(ports))

    async def stop(self, name: str) -> None:
        if switch := self._running.pop(name, None):
            switch.ports.close()
            await switch.server.stop(grace=None)
            switch.path.unlink(missing_ok=True)
            log.info("%s: stopped", name)

    async def counts(self, name: str) -> list[tuple[int, tuple[int, ...]]]:
        if name not in self._running:
            raise SwitchError("it is not running")
        return [(port, astuple(each)) for port, each in self._running[name].ports.counts().items()]

    def abandon(self) -> None:
        """Frees what would outlast the process, or delay its end."""
        for switch in self._running.values():
            switch.ports.close()
            switch.path.unlink(missing_ok=True)
        if self._loop:
            self._loop.closers.shutdown()


def _escape(path: str) -> str:
    """gRPC reads an address as a URI."""
    return path.replace("%", "%25").replace("?", "%3F").replace("#", "%23")


def _check_address(path: Path) -> None:
    """gRPC would take the name away from a socket that is still in use."""
    if len(os.fsencode(path)) > MAX_SOCKET_PATH:
        raise SwitchError(f"{path} is too long for a socket; {MAX_SOCKET_PATH} bytes is the most")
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
    raise SwitchError(f"the address {path} is taken; stop what uses it, or choose another")


async def serve() -> None:
    requests = asyncio.StreamReader(limit=1 << 20)
    event_loop = asyncio.get_running_loop()
    await event_loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(requests), sys.stdin)
    event_loop.add_signal_handler(signal.SIGTERM, requests.feed_eof)
    switches = Switches()
    answering: set[asyncio.Task[None]] = set()
    async for line in requests:
        task = asyncio.create_task(switches.answer(json.loads(line)))
        answering.add(task)
        task.add_done_callback(answering.discard)
    switches.abandon()
    # An orderly end of hundreds of gRPC servers takes seconds, and saves nothing.
    os._exit(0)


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    os.umask(0o077)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    asyncio.run(serve())


if __name__ == "__main__":
    main()
