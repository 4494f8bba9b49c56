"""A handle on a host, with verbs in the shape of libibverbs."""

import subprocess
from typing import TYPE_CHECKING, Any

from mrclab.common.errors import BadInput
from mrclab.common.rpc import Service
from mrclab.host_agent.daemon.control import Control, Management, Verbs
from mrclab.host_agent.daemon.telemetry import HostStats, PathInfo, Telemetry
from mrclab.host_agent.transport.verbs import Completion, QpAddress, QpOptions, RemoteMemory
from mrclab.host_agent.wire.packets import NackReason
from mrclab.lab import quantities
from mrclab.lab.backend import Backend
from mrclab.lab.quantities import Time
from mrclab.topo import names

if TYPE_CHECKING:
    from mrclab.lab.lab import Lab


class MemoryRegion:
    """Registered memory on a host. Give `remote` to a peer that should write into it."""

    def __init__(self, host: "Host", control: Service[Control], remote: RemoteMemory) -> None:
        self._control = control
        self.host = host
        self.remote = remote

    def __len__(self) -> int:
        return self.remote.length

    def read(self, offset: int = 0, length: int | None = None) -> bytes:
        return self._control.call(Verbs.read_memory, self.remote.key, offset, length)

    def write(self, data: bytes, offset: int = 0) -> None:
        """Fill it locally, as the host's own program would."""
        self._control.call(Verbs.write_memory, self.remote.key, offset, bytes(data))

    def deregister(self) -> None:
        self._control.call(Verbs.deregister_memory, self.remote.key)


class QueuePair:
    """One end of a connection, with a completion queue of its own."""

    def __init__(
        self, lab: "Lab", host: "Host", control: Service[Control], address: QpAddress
    ) -> None:
        self._lab = lab
        self._control = control
        self.host = host
        self.address = address
        self.number = address.number

    @property
    def state(self) -> str:
        """init, ready or error."""
        return self._control.call(Verbs.qp_state, self.number)[0]

    @property
    def error(self) -> str:
        """Why the QP is in error, if it is."""
        return self._control.call(Verbs.qp_state, self.number)[1]

    def post_write(
        self,
        source: MemoryRegion,
        target: MemoryRegion | RemoteMemory,
        *,
        length: int | None = None,
        offset: int = 0,
        remote_offset: int = 0,
        immediate: int | None = None,
        wr_id: int = 0,
    ) -> None:
        """Write `source`, or part of it, into `target`. With `immediate`, it is a WriteIMM.

        The target is checked by the peer, as on real hardware: a wrong one earns a NAK.
        """
        if source.host.name != self.host.name:
            raise BadInput(
                f"the source is on {source.host.name}", f"register one on {self.host.name}"
            )
        remote = target.remote if isinstance(target, MemoryRegion) else target
        local = source.remote.key, offset, length
        address = remote.address + remote_offset
        self._control.call(
            Verbs.post_write, self.number, wr_id, local, (address, remote.key), immediate
        )

    def post_receive(self, wr_id: int = 0) -> None:
        """Make room for one WriteIMM from the peer."""
        self._control.call(Verbs.post_receive, self.number, wr_id)

    def poll(self, most: int | None = None) -> list[Completion]:
        """The completions that are ready, oldest first. It never waits."""
        return self._control.call(Verbs.poll, self.number, most)

    def wait(self, count: int = 1, timeout: Time = 60) -> list[Completion]:
        """Let time pass until there are `count` completions, and return them."""
        found: list[Completion] = []

        def enough() -> bool:
            found.extend(self.poll(count - len(found)))
            return len(found) >= count

        self._lab.wait_until(enough, timeout, f"{count} completions on {self.host.name}")
        return found

    def set_penalty(self, penalty: int) -> None:
        """Slow the peer down as a busy receiver would: from 0, not at all, to 127."""
        self._control.call(Verbs.set_penalty, self.number, penalty)

    def refuse(self, reason: NackReason, packets: int = 1) -> None:
        """Act out a shortage: NACK the peer's next packets with this reason."""
        self._control.call(Verbs.refuse, self.number, reason, packets)

    def destroy(self) -> None:
        self._control.call(Verbs.destroy_qp, self.number)


class Host:
    """What is made through a host is freed when the `Lab` object is closed."""

    def __init__(self, lab: "Lab", backend: Backend, node: names.Node) -> None:
        self._lab = lab
        self._backend = backend
        self.node = node
        self.name = str(node)
        self.address = names.address_text(names.host_address(node.number))
        self.ipv4 = names.host_ipv4(node.number)

    def __repr__(self) -> str:
        return f"<Host {self.name}>"

    @property
    def _control(self) -> Service[Control]:
        return self._backend.control(self.node.number)

    def _peer(self, peer: "Host | str") -> "Host":
        found = peer if isinstance(peer, Host) else self._lab.host(peer)
        if found.node == self.node:
            raise BadInput(f"{self.name} is at both ends", "name two different hosts")
        return found

    def register(self, content: bytes | int | str) -> MemoryRegion:
        """Register memory: these bytes, or so many zeros, given as 4096 or "4KiB"."""
        length = quantities.size(content) if isinstance(content, int | str) else len(content)
        region = MemoryRegion(
            self, self._control, self._control.call(Verbs.register_memory, length)
        )
        if not isinstance(content, int | str):
            region.write(content)
        return region

    def connect(
        self, peer: "Host | str", options: QpOptions | None = None
    ) -> tuple[QueuePair, QueuePair]:
        """A new connection: this host's QP, and the peer's."""
        other, options = self._peer(peer), options or QpOptions()
        near = self._control.call(Verbs.create_qp, other.node.number, options)
        far = other._control.call(Verbs.create_qp, self.node.number, options)
        self._control.call(Verbs.connect_qp, near.number, far)
        other._control.call(Verbs.connect_qp, far.number, near)
        return (
            QueuePair(self._lab, self, self._control, near),
            QueuePair(self._lab, other, other._control, far),
        )

    def paths(self, peer: "Host | str") -> list[PathInfo]:
        """Every path to a peer, and what this host makes of it."""
        return self._control.call(Telemetry.paths, self._peer(peer).node.number)

    def stats(self, with_paths: bool = False) -> HostStats:
        return self._control.call(Telemetry.stats, with_paths)

    def send_frame(self, plane: int, frame: Any) -> None:
        """Send an Ethernet frame as it is: bytes, or a Scapy packet."""
        data, largest = bytes(frame), self._lab.sizing.largest_frame
        if not 14 <= len(data) <= largest:
            raise BadInput(f"a frame here has from 14 to {largest} bytes, not {len(data)}")
        self._control.call(Management.send_frame, plane, data)

    def popen(self, command: list[str], **options: Any) -> "subprocess.Popen[Any]":
        """`subprocess.Popen` on this host's network. Live labs only."""
        return subprocess.Popen(self._backend.command(self.node, command), **options)

    def run(self, command: list[str], **options: Any) -> "subprocess.CompletedProcess[Any]":
        """`subprocess.run` on this host's network. Live labs only."""
        return subprocess.run(self._backend.command(self.node, command), **options)
