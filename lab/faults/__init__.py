"""Faults: their kinds, which are in force, what that means for each link, and their record."""

from mrclab.lab.faults.fault import Fault
from mrclab.lab.faults.kinds import Direction, Place, directions
from mrclab.lab.faults.log import FaultRecord

__all__ = ["Direction", "Fault", "FaultRecord", "Place", "directions"]
