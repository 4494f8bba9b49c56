"""Method calls over a Unix socket.

Messages are pickles, which is safe only because a lab's sockets are in a folder that no other
user can enter.
"""

import pickle
import socket
import struct
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mrclab.common import plugins
from mrclab.common.errors import Failed, MrclabError

_LENGTH = struct.Struct("!Q")


def encode(message: object) -> bytes:
    data = pickle.dumps(message)
    return _LENGTH.pack(len(data)) + data


def take_message(buffer: bytearray) -> Any | None:
    """Remove the first message from the buffer, if all of it is there."""
    if len(buffer) < _LENGTH.size:
        return None
    end = _LENGTH.size + _LENGTH.unpack_from(buffer)[0]
    if len(buffer) < end:
        return None
    message = pickle.loads(buffer[_LENGTH.size : end])
    del buffer[:end]
    return message


def read_message(connection: socket.socket, buffer: bytearray) -> Any:
    while (message := take_message(buffer)) is None:
        data = connection.recv(1 << 18)
        if not data:
            raise ConnectionResetError
        buffer += data
    return message


def answer(target: object, request: tuple[str, tuple[Any, ...], dict[str, Any]]) -> bytes:
    """Carry a call out. A mistake of ours reaches the caller too, and the log has its traceback."""
    method, arguments, keywords = request
    try:
        return encode((True, getattr(target, method)(*arguments, **keywords)))
    except MrclabError as error:
        return encode((False, error))
    except Exception as error:
        traceback.print_exc()
        unexpected = Failed(f"{method} failed with {error!r}", "`mrclab logs` has the details")
        return encode((False, plugins.blame(error) or unexpected))


def listen(path: Path) -> socket.socket:
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    listener.listen(128)
    return listener


class Client:
    """Stands in for the object behind a socket. It connects on first use, and after a failure."""

    def __init__(self, path: Path, on_silence: Callable[[], MrclabError], timeout: float) -> None:
        self._path = path
        self._on_silence = on_silence
        self._timeout = timeout
        self._connection: socket.socket | None = None
        self._buffer = bytearray()
        self._lock = threading.Lock()

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return lambda *arguments, **keywords: self._call((method, arguments, keywords))

    def _call(self, request: object) -> Any:
        with self._lock:
            try:
                succeeded, result = self._exchange(request)
            except OSError:
                self.disconnect()
                raise self._on_silence() from None
        if not succeeded:
            raise result
        return result

    def _exchange(self, request: object) -> Any:
        if self._connection is None:
            self._connection = socket.socket(socket.AF_UNIX)
            self._connection.settimeout(self._timeout)
            self._connection.connect(str(self._path))
        try:
            self._connection.sendall(encode(request))
            return read_message(self._connection, self._buffer)
        except KeyboardInterrupt:
            self.disconnect()  # or the next call would read this one's answer
            raise

    def disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
        self._buffer.clear()
