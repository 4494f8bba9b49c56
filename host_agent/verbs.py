"""The values that pass between an application and the transport, in libibverbs' shape."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal

from mrclab.common.errors import BadInput

MAX_MESSAGE = 2**31
RETRY_FOR_EVER = 25


class Status(str, Enum):
    SUCCESS = "success"
    FLUSHED = "flushed"
    """The QP failed on some other request before this one was done."""
    RETRY_EXCEEDED = "retry_exceeded"
    REMOTE_INVALID_REQUEST = "remote_invalid_request"
    REMOTE_ACCESS_ERROR = "remote_access_error"
    REMOTE_OPERATIONAL_ERROR = "remote_operational_error"
    LOCAL_ERROR = "local_error"


@dataclass(frozen=True)
class Completion:
    wr_id: int
    qp: int
    opcode: Literal["write", "receive"]
    """A write that this host posted, or a peer's WriteIMM that consumed a receive."""
    status: Status
    length: int = 0
    immediate: int | None = None
    error: str = ""

    @property
    def ok(self) -> bool:
        return self.status is Status.SUCCESS


@dataclass(frozen=True)
class QpOptions:
    """What one QP may set for itself. None takes the fabric's setting."""

    timeout: int | None = None
    retry_linear: int | None = None
    retry_exponential: int | None = None
    give_up: float | None = None
    first_psn: int | None = None

    def __post_init__(self) -> None:
        limits = {"timeout": 24, "retry_linear": 7, "retry_exponential": 25, "first_psn": 2**24 - 1}
        for name, most in limits.items():
            check_range(name, getattr(self, name) or 0, most)


@dataclass(frozen=True)
class QpAddress:
    """What the two ends tell each other, out of band, to connect."""

    host: int
    number: int
    first_psn: int


@dataclass(frozen=True)
class RemoteMemory:
    """What a peer has to know to write into a region."""

    address: int
    key: int
    length: int


def check_range(name: str, value: int, most: int) -> None:
    if not isinstance(value, int) or not 0 <= value <= most:
        raise BadInput(f"{name} must be a whole number from 0 to {most}, not {value!r}")
