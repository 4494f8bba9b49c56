"""Read a switch's port counters with p4runtime-shell, as from any P4Runtime switch.

mrclab up && python examples/read_counters.py p0l0
"""

import sys

import p4runtime_sh.shell as sh

from mrclab.lab import Lab

with Lab.attach() as lab:
    switch = lab.switch(sys.argv[1] if sys.argv[1:] else "p0l0")
    sh.setup(device_id=switch.device_id, grpc_addr=switch.p4runtime, verbose=False)
    try:
        for neighbour in lab.fabric.neighbours(switch.node):
            cell = sh.CounterEntry("sent")
            cell.index = lab.fabric.port(switch.node, neighbour)
            print(f"{switch.name} sent {next(cell.read()).packet_count} frames to {neighbour}")
    finally:
        sh.teardown()
