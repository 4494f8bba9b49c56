"""Which P4Runtime client is primary: as on BMv2, the one with the highest live election id."""

import asyncio
from dataclasses import dataclass, field

import grpc
from google.rpc import code_pb2
from p4.v1 import p4runtime_pb2 as pb

MAX_STREAMS = 16


class RpcFailure(Exception):
    """Ends a call with this status."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(eq=False)
class Client:
    """One stream. What is put in `outbox` is sent, and None or a failure ends the stream."""

    outbox: "asyncio.Queue[pb.StreamMessageResponse | RpcFailure | None]" = field(
        default_factory=asyncio.Queue
    )
    device_id: int | None = None
    election_id: int = 0


def election_number(election_id: pb.Uint128) -> int:
    return int(election_id.high << 64 | election_id.low)


class Arbiter:
    def __init__(self) -> None:
        self._clients: list[Client] = []

    @property
    def primary(self) -> Client | None:
        return max(self._clients, key=lambda client: client.election_id, default=None)

    def update(self, client: Client, election_id: int) -> None:
        """Take in a MasterArbitrationUpdate, and tell the clients that it concerns."""
        if client in self._clients:
            if election_id == client.election_id:
                return
        elif len(self._clients) >= MAX_STREAMS:
            message = f"the switch has {MAX_STREAMS} streams already; close one"
            raise RpcFailure(grpc.StatusCode.RESOURCE_EXHAUSTED, message)
        if any(other.election_id == election_id for other in self._clients):
            message = f"Election id already exists: another stream holds {election_id}"
            raise RpcFailure(grpc.StatusCode.INVALID_ARGUMENT, message)
        before = self.primary
        client.election_id = election_id
        if client not in self._clients:
            self._clients.append(client)
        self._announce([client] if self.primary is before else self._clients)

    def leave(self, client: Client) -> None:
        if client in self._clients:
            was_primary = client is self.primary
            self._clients.remove(client)
            if was_primary:
                self._announce(self._clients)

    def require_primary(self, request: pb.WriteRequest) -> None:
        """With no stream open, a request without an election id will do."""
        primary = self.primary
        if primary is None:
            allowed = not request.HasField("election_id")
        else:
            allowed = election_number(request.election_id) == primary.election_id
        if not allowed:
            message = "Not primary: open a stream with the highest election id, and send that id"
            raise RpcFailure(grpc.StatusCode.PERMISSION_DENIED, message)

    def _announce(self, audience: list[Client]) -> None:
        primary = self.primary
        if primary is None:
            return
        for client in audience:
            response = pb.StreamMessageResponse()
            update = response.arbitration
            update.device_id = client.device_id
            update.election_id.high, update.election_id.low = divmod(primary.election_id, 2**64)
            update.status.code = code_pb2.OK if client is primary else code_pb2.ALREADY_EXISTS
            update.status.message = "Is primary" if client is primary else "Is backup"
            client.outbox.put_nowait(response)
