"""What can go wrong, one class for each party that can put it right."""

from enum import Enum


class UnsupportedProgram(ValueError):
    """The JSON is malformed, or uses a construct that the embedded switch lacks."""


class BuildError(RuntimeError):
    """This machine cannot compile or load the translated program."""


class SwitchError(RuntimeError):
    """A live switch could not be started, stopped or asked."""


class Refusal(Enum):
    """Why a change to a switch's state was refused; named as gRPC's status codes are."""

    INVALID_ARGUMENT = "invalid argument"
    ALREADY_EXISTS = "already exists"
    NOT_FOUND = "not found"
    PERMISSION_DENIED = "constant"
    RESOURCE_EXHAUSTED = "out of memory"
    UNKNOWN = "beyond the switch"  # what BMv2 answers for a full table
    OUT_OF_RANGE = "out of range"
    UNIMPLEMENTED = "unsupported"


class EntryError(ValueError):
    """A table entry, or another piece of a switch's state, was named or given wrongly."""

    def __init__(self, message: str, refusal: Refusal = Refusal.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.refusal = refusal
