"""A QP: a requester and a responder, their completions, and their shared error state."""

from collections import deque
from collections.abc import Callable
from typing import Literal

from mrclab.common.errors import BadInput
from mrclab.host_agent.baseline import InOrderResponder
from mrclab.host_agent.context import Context
from mrclab.host_agent.flow import Flow
from mrclab.host_agent.packets import Ack, Nack, Probe, Sack, Syndrome, Unsupported, Write
from mrclab.host_agent.peer import Peer
from mrclab.host_agent.requester import Message, Requester
from mrclab.host_agent.responder import Responder
from mrclab.host_agent.verbs import (
    MAX_MESSAGE,
    Completion,
    QpAddress,
    QpOptions,
    Status,
    check_range,
)
from mrclab.host_agent.wire import Arrival, BadFrame
from mrclab.topo.frames import Dscp


class QueuePair:
    def __init__(
        self,
        context: Context,
        number: int,
        peer: Peer,
        options: QpOptions,
        on_completion: Callable[[Completion], None],
        on_post: Callable[[Flow], None],
    ) -> None:
        self._context = context
        self._on_completion = on_completion
        self._on_post = on_post
        self._receives: deque[int] = deque()
        self._now = 0.0
        first_psn = context.rng.getrandbits(24) if options.first_psn is None else options.first_psn
        self.address = QpAddress(context.host, number, first_psn)
        self.peer = peer
        self.state: Literal["init", "ready", "error"] = "init"
        self.error = ""
        self.requester = Requester(context, number, options, first_psn, self._write_done)
        self.responder: Responder | None = None
        self.flow = peer.flow_for_new_qp()
        self.flow.add(self.requester, self.fail)

    def connect(self, remote: QpAddress) -> None:
        if self.state != "init" or remote.host != self.peer.number:
            raise BadInput(
                f"a QP connects once, and this one to h{self.peer.number}", "make another"
            )
        self.requester.remote_number = remote.number
        in_order = self._context.fabric.transport.kind == "roce"
        self.responder = (InOrderResponder if in_order else Responder)(
            self._context, self.address.number, remote.number, remote.first_psn,
            self._receives, self._receive_done, self._refused_request,
        )  # fmt: skip
        self.state = "ready"

    def post_write(
        self, wr_id: int, data: memoryview, address: int, key: int, immediate: int | None = None
    ) -> None:
        """`data` must stay as it is until the write completes."""
        check_range("a message's length", len(data), MAX_MESSAGE)
        check_range("the remote address", address, 2**64 - 1)
        check_range("the key", key, 2**32 - 1)
        check_range("the immediate", immediate or 0, 2**32 - 1)
        if self.state == "init":
            raise BadInput("this QP is not connected", "connect it before posting a write")
        if self.state == "error":
            return self._failed(wr_id, "write", Status.FLUSHED)
        self.requester.post(Message(wr_id, data, address, key, immediate))
        self.flow.wake(self.requester)
        self._on_post(self.flow)

    def post_receive(self, wr_id: int) -> None:
        """Each WriteIMM from the peer consumes one."""
        if self.state == "error":
            return self._failed(wr_id, "receive", Status.FLUSHED)
        self._receives.append(wr_id)

    def on_request(
        self, request: Write | Probe | Unsupported, arrival: Arrival, plane: int, now: float
    ) -> None:
        if self.responder is None:
            raise BadFrame("QP not connected")
        self._now = now
        if isinstance(request, Write):
            replies = self.responder.on_write(request, arrival, plane)
        elif isinstance(request, Probe):
            replies = self.responder.on_probe(request, arrival)
        else:
            replies = self.responder.on_unsupported(request)
        if replies and (path := self.peer.paths.reply_path(arrival.ev)):
            for reply in replies:
                stated = arrival.udp_length if arrival.trimmed and isinstance(reply, Nack) else 0
                self._context.send(path.plane, path.envelope.wrap(reply, Dscp.CONTROL, stated), now)

    def on_reply(self, reply: Sack | Nack | Ack, now: float) -> None:
        if self.state != "ready":
            raise BadFrame("QP not ready")
        if isinstance(reply, Sack):
            self.flow.on_sack(self.requester, reply, now)
        elif isinstance(reply, Nack):
            self.flow.on_nack(self.requester, reply, now)
        else:
            self.flow.on_ack(self.requester, reply, now)

    def fail(self, status: Status, cause: str, now: float) -> None:
        """Go to the error state. The oldest write gets `status`, and all else is flushed."""
        if self.state == "error":
            return
        self.error = cause
        self._context.log(now, "error", f"QP {self.address.number:#x} failed: {cause}")
        self.requester.longest_stall = self.requester.stall(now)
        for position, message in enumerate(self.close()):
            self._failed(message.wr_id, "write", Status.FLUSHED if position else status)
        while self._receives:
            self._failed(self._receives.popleft(), "receive", Status.FLUSHED)

    def close(self) -> list[Message]:
        if self.state != "error":
            self.state = "error"
            self.flow.remove(self.requester)
            self._on_post(self.flow)  # its share of the window is free for other QPs
        if self.responder:
            self.responder.close()
        return self.requester.abandon()

    def _refused_request(self, syndrome: Syndrome) -> None:
        reason = syndrome.name.lower().replace("_", " ")
        self.fail(Status.FLUSHED, f"refused a request of h{self.peer.number}: {reason}", self._now)

    def _write_done(self, message: Message) -> None:
        number, length = self.address.number, len(message.data)
        self._on_completion(Completion(message.wr_id, number, "write", Status.SUCCESS, length))

    def _receive_done(self, wr_id: int, length: int, immediate: int) -> None:
        number = self.address.number
        self._on_completion(Completion(wr_id, number, "receive", Status.SUCCESS, length, immediate))

    def _failed(self, wr_id: int, opcode: Literal["write", "receive"], status: Status) -> None:
        number = self.address.number
        self._on_completion(Completion(wr_id, number, opcode, status, error=self.error))
