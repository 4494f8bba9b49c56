"""What can go wrong, one class for each party that can put it right."""

from enum import IntEnum

from mrclab.common.errors import BadInput, MachineCannot


class UnsupportedProgram(BadInput, ValueError):
    """The JSON is malformed, or uses a construct that the embedded switch lacks.

    >>> try:
    ...     load_program(b'{"headers": []}')
    ... except UnsupportedProgram as error:
    ...     print(error.cause)
    the embedded switch does not support architectures other than v1model
    """


class BuildError(MachineCannot, RuntimeError):
    """This machine cannot compile or load the translated program.

    >>> from mrclab.softswitch.runtime.build import build_library
    >>> try:
    ...     build_library("#error this is not C")
    ... except BuildError as error:
    ...     print("this is not C" in error.cause, "apt-get install gcc" in error.remedy)
    True True
    """


class SwitchError(MachineCannot, RuntimeError):
    """A live switch could not be started, stopped or asked.

    >>> import pathlib, tempfile
    >>> from mrclab.softswitch.process import SwitchProcess
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with SwitchProcess(log=pathlib.Path(folder, "log")) as switches:
    ...         try:
    ...             switches.counts("s1")
    ...         except SwitchError as error:
    ...             print(error)
    switch s1: it is not running
    """


class Code(IntEnum):
    """The members of google.rpc.Code with which P4Runtime refuses an entity."""

    UNKNOWN = 2  # what BMv2 answers for a full table
    INVALID_ARGUMENT = 3
    NOT_FOUND = 5
    ALREADY_EXISTS = 6
    PERMISSION_DENIED = 7
    RESOURCE_EXHAUSTED = 8
    OUT_OF_RANGE = 11
    UNIMPLEMENTED = 12


class EntryError(BadInput, ValueError):
    """A table entry, or another piece of a switch's state, was named or given wrongly.

    `code` is the status that a P4Runtime client gets.

    >>> from pathlib import Path
    >>> switch = Pipeline(load_program(Path("tests/softswitch/programs/router.json").read_bytes()))
    >>> try:
    ...     switch.delete("stations", {"destination": 0xAA})
    ... except EntryError as error:
    ...     print(error.code.name, error)
    NOT_FOUND In.stations has no entry with this key
    """

    def __init__(self, cause: str, remedy: str = "", *, code: Code = Code.INVALID_ARGUMENT) -> None:
        super().__init__(cause, remedy)
        self.code = code


def unsupported(construct: str) -> UnsupportedProgram:
    return UnsupportedProgram(f"the embedded switch does not support {construct}", "use BMv2")
