"""A fabric's P4 program, checked and ready for the translated switch."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from mrclab import softswitch
from mrclab.common.errors import BadInput, MachineCannot
from mrclab.controller.entries import MICROSECOND, Boot, common_entries, port_entries
from mrclab.p4.program import read_program
from mrclab.topo import names
from mrclab.topo.fabric import Fabric
from mrclab.topo.forwarding import Entry


@contextmanager
def _as_lab_errors() -> Iterator[None]:
    try:
        yield
    except softswitch.BuildError as error:
        raise MachineCannot(str(error)) from None
    except softswitch.UnsupportedProgram as error:
        raise BadInput(f"{error}", "change the program, or run it with --switch bmv2") from None
    except softswitch.EntryError as error:
        raise BadInput(f"a table entry was refused: {error}") from None


def translate(fabric: Fabric) -> softswitch.Program:
    with _as_lab_errors():
        return softswitch.load_program(read_program(fabric.program).bmv2_json)


def insert(pipeline: softswitch.Pipeline, entries: Iterable[Entry]) -> None:
    with _as_lab_errors():
        for entry in entries:
            pipeline.insert(entry.table, entry.match, entry.action, entry.params, entry.priority)


def check(fabric: Fabric) -> None:
    """Refuse, by name, a user's program or hook that does not fit the controller."""
    program = read_program(fabric.program)
    if fabric.program or fabric.hook:
        from mrclab.controller.schema import read_schema

        leaf, spine = names.leaf(0, 0), names.spine(0, 0)
        for switch, neighbour in (leaf, spine), (spine, leaf):
            boot = Boot(fabric, switch, MICROSECOND)
            read_schema(program.p4info).check(
                common_entries(boot) + port_entries(boot, neighbour, 1)
            )
