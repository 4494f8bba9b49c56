"""The embedded switch: runs p4c's BMv2 JSON for v1model, translated to C."""

from mrclab.softswitch.errors import BuildError, EntryError, SwitchError, UnsupportedProgram
from mrclab.softswitch.runtime.entries import MeterRates, TableEntry
from mrclab.softswitch.runtime.pipeline import Lookup, Pipeline, Trace
from mrclab.softswitch.runtime.program import Program, load_program

Entry = TableEntry
"""The same class, by its older name."""

__all__ = [
    "BuildError",
    "Entry",
    "EntryError",
    "Lookup",
    "MeterRates",
    "Pipeline",
    "Program",
    "SwitchError",
    "TableEntry",
    "Trace",
    "UnsupportedProgram",
    "load_program",
]
