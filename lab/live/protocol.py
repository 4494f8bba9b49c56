"""What a live lab is started with, and what its supervisor tells clients about it."""

from dataclasses import dataclass

from mrclab.p4.program import CompiledProgram
from mrclab.topo.fabric import Fabric


@dataclass(frozen=True)
class LabInfo:
    fabric: Fabric
    kind: str
    seed: int
    epoch: float
    """The monotonic clock's reading at the lab's time zero."""
    wall_clock_start: float


@dataclass(frozen=True)
class LaunchRequest:
    """The program goes along, so that editing its folder does not change what a reboot installs."""

    plan: LabInfo
    program: CompiledProgram
