"""Finds switches whose tables were written to other than at a boot."""

from dataclasses import dataclass

from mrclab.lab import Lab


@dataclass(frozen=True)
class Snapshot:
    boots: int
    installs: int
    entries: frozenset[str]


def read(lab: Lab) -> dict[str, Snapshot]:
    """Of every switch that has power, read from the switch itself."""
    return {
        switch.name: Snapshot(
            switch.boots,
            switch.installs,
            frozenset(repr(each.entry) for each in lab.switch(switch.name).tables().entries),
        )
        for switch in lab.status().switches
        if switch.state in ("running", "hung")
    }


def written_since(earlier: dict[str, Snapshot], lab: Lab) -> list[str]:
    written = []
    for name, new in read(lab).items():
        old = earlier.get(name, new)
        changed = new.entries != old.entries
        if lab.switch_kind == "sim":  # a large simulated switch gains its entries on first use
            changed = new.boots == old.boots and not new.entries >= old.entries
        if changed or new.installs - old.installs > new.boots - old.boots:
            written.append(name)
    return written
