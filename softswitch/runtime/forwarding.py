"""Packet sockets, and the C loop (c/loop.c) that forwards between them."""

import contextlib
import ctypes
import errno
import os
import socket
import struct
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_int, c_uint32, c_void_p
from dataclasses import dataclass

from mrclab.softswitch.errors import SwitchError
from mrclab.softswitch.runtime import native
from mrclab.softswitch.runtime.pipeline import Pipeline

# From Linux's headers; Python does not name them.
ETH_P_ALL = 3
SOL_PACKET = 263
PACKET_STATISTICS = 6
PACKET_AUXDATA = 8
PACKET_IGNORE_OUTGOING = 23
SO_SNDBUFFORCE = 32
SO_RCVBUFFORCE = 33

BUFFER_BYTES = 16 << 20  # a limit; memory is taken only by frames that wait
MAX_PORT = 510  # 511 is v1model's drop port

_OPEN_FAILURES = {
    errno.ENODEV: ("there is no such interface", "create it before the switch"),
    errno.EPERM: ("that takes root, or a network namespace of your own (unshare -rn)", ""),
}
_SIGNATURES: native.Signatures = {
    "loop_start": (c_void_p, []),
    "loop_add_device": (c_void_p, []),
    "loop_add_port": (c_int, [c_void_p, c_void_p, c_uint32, c_int]),
    "loop_set_state": (None, [c_void_p, c_void_p, c_void_p]),
    "loop_read_counts": (None, [c_void_p, c_void_p, c_uint32, c_void_p]),
    "loop_remove_device": (None, [c_void_p, c_void_p]),
}


@dataclass(frozen=True)
class PortCounts:
    """Frames since the switch started. The drops are those that the P4 program never saw."""

    received: int
    sent: int
    receive_drops: int  # the loop fell behind, or the frame was over 9,216 bytes
    send_drops: int  # the interface was down, its queue full, or its MTU too small


class ForwardingLoop:
    def __init__(self) -> None:
        self.library = native.load_library('#include "loop.c"\n', _SIGNATURES)
        self.handle: int = self.library.loop_start()
        if not self.handle:
            raise SwitchError("cannot start the forwarding loop: out of memory, files or threads")
        # Closing a packet socket waits about 15 ms for the kernel, and the waits can overlap.
        self.closers = ThreadPoolExecutor(128, "close")


class Ports:
    """One switch's place in the loop. Until it is given a pipeline it drops what arrives."""

    def __init__(self, loop: ForwardingLoop, interfaces: Mapping[int, str]) -> None:
        self._loop = loop
        self._sockets: dict[int, socket.socket] = {}
        self._overruns = dict.fromkeys(interfaces, 0)
        self._pipeline: Pipeline | None = None
        self._device: int | None = loop.library.loop_add_device()
        if not self._device:
            raise SwitchError("no memory for another switch")
        try:
            for number, interface in interfaces.items():
                self._add(number, interface)
        except SwitchError:
            self.close()
            raise

    def run(self, pipeline: Pipeline) -> None:
        if self._device:
            self._loop.library.loop_set_state(self._loop.handle, self._device, pipeline.handle)
            self._pipeline = pipeline  # kept from being freed while the loop uses it

    def counts(self) -> dict[int, PortCounts]:
        counts = {}
        for number, port in self._sockets.items():
            words = (ctypes.c_uint64 * 4)()
            self._loop.library.loop_read_counts(self._loop.handle, self._device, number, words)
            received, sent, oversize, send_drops = words
            # The kernel clears this count on each read.
            statistics = port.getsockopt(SOL_PACKET, PACKET_STATISTICS, 8)
            _packets, overruns = struct.unpack("2I", statistics)
            self._overruns[number] += overruns
            receive_drops = self._overruns[number] + oversize
            counts[number] = PortCounts(received, sent, receive_drops, send_drops)
        return counts

    def close(self) -> None:
        if self._device:
            self._loop.library.loop_remove_device(self._loop.handle, self._device)
        self._device = self._pipeline = None
        while self._sockets:
            self._loop.closers.submit(self._sockets.popitem()[1].close)

    def _add(self, number: int, interface: str) -> None:
        if not 0 <= number <= MAX_PORT:
            raise SwitchError(f"{interface} cannot be port {number}: ports are 0 to {MAX_PORT}")
        try:
            # With a protocol, the socket would first listen everywhere, and binding takes 9 ms.
            port = self._sockets[number] = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
            _configure(port)
            port.bind((interface, ETH_P_ALL))
            add_port = self._loop.library.loop_add_port
            if code := add_port(self._loop.handle, self._device, number, port.fileno()):
                raise OSError(code, os.strerror(code))
        except OSError as error:
            cause, remedy = _OPEN_FAILURES.get(error.errno or 0, (error.strerror, ""))
            what = f"cannot open {interface} as port {number}"
            raise SwitchError(f"{what}: {cause}", remedy) from None


def _configure(port: socket.socket) -> None:
    for forced, capped in ((SO_RCVBUFFORCE, socket.SO_RCVBUF), (SO_SNDBUFFORCE, socket.SO_SNDBUF)):
        try:
            port.setsockopt(socket.SOL_SOCKET, forced, BUFFER_BYTES)
        except PermissionError:
            port.setsockopt(socket.SOL_SOCKET, capped, BUFFER_BYTES)
    port.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
    with contextlib.suppress(OSError):  # before Linux 4.20 the loop discards these frames itself
        port.setsockopt(SOL_PACKET, PACKET_IGNORE_OUTGOING, 1)
