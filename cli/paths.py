"""`paths`."""

from mrclab.cli import common
from mrclab.cli.common import JsonOption, LabOption
from mrclab.cli.write import Destination, Source


def paths(
    source: Source, destination: Destination, lab: LabOption = None, as_json: JsonOption = False
) -> None:
    """List the paths from one host to another, and what the sender makes of each."""
    with common.attach(lab) as running:
        found = running.host(source).paths(destination)
    if as_json:
        return common.print_json(found)
    common.print_table(
        ["path", "address", "state", "packets>"],
        (
            [" > ".join(path.hops[1:]), path.address, common.styled(path.state), path.packets]
            for path in found
        ),
    )
