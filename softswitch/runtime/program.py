"""A translated, compiled and loaded program, which any number of switches can run."""

import ctypes
import functools
import json
import struct
from dataclasses import dataclass

from mrclab.softswitch.compiler.model import Model, Table
from mrclab.softswitch.compiler.translate import translate
from mrclab.softswitch.errors import UnsupportedProgram
from mrclab.softswitch.runtime import entries, native

_SIGNS_OF_BAD_JSON = (LookupError, TypeError, ValueError, AttributeError, RecursionError)


@dataclass(frozen=True, eq=False)
class Program:
    """What `load_program` returns. It holds no state: each `Pipeline` that runs it has its own.

    >>> from pathlib import Path
    >>> program = load_program(Path("tests/softswitch/programs/router.json").read_bytes())
    >>> [key.name for key in program.model.tables["routes"].keys]
    ['port', 'address']
    >>> leaf, spine = Pipeline(program), Pipeline(program)
    """

    model: Model
    """The program's tables, actions, counters, meters and registers."""
    source: str
    """The generated C."""
    entry_point: ctypes.c_void_p
    """The compiled function that processes one frame."""
    table_shapes: bytes
    """A `struct shape` of c/switch.h for each table."""
    defaults: dict[int, bytes]
    """Each table's initial default action, packed for the C, by the table's index."""
    constant_entries: list[tuple[Table, bytes]]
    """The program's `const entries`, packed for the C."""


@functools.lru_cache(maxsize=32)
def load_program(bmv2_json: bytes) -> Program:
    """Translate, compile and load the JSON that `p4c-bm2-ss` makes, or take it from the cache.

    Raises UnsupportedProgram for what the JSON holds, and BuildError for what the machine lacks.
    """
    try:
        model, source = translate(json.loads(bmv2_json))
        tables = model.tables.by_full_name.values()
        defaults = {
            table.index: entries.initial_call(model, table, table.source["default_entry"])
            for table in tables
        }
        constant_entries = [
            (table, entries.initial_entry(model, table, entry))
            for table in tables
            for entry in table.source.get("entries", [])
        ]
    except UnsupportedProgram:
        raise
    except _SIGNS_OF_BAD_JSON as error:
        raise UnsupportedProgram(
            f"this is not well-formed BMv2 JSON ({type(error).__name__}: {error})",
            "compile the program with p4c-bm2-ss",
        ) from error
    native.runtime()  # if it cannot be built, say so now and not at the first Pipeline
    entry_point = ctypes.cast(native.load_library(source).sw_process, ctypes.c_void_p)
    shapes = b"".join(_shape(table) for table in model.table_list)
    return Program(model, source, entry_point, shapes, defaults, constant_entries)


def _shape(table: Table) -> bytes:
    capacity = max(table.size, len(table.source.get("entries", [])))
    sizes = table.key_words, entries.identity_words(table), table.call_words
    return struct.pack("<5Q", table.search, *sizes, capacity)
