"""Run train.py on one host of each leaf. With --reboot, a spine reboots while it trains.

mrclab up && python examples/pytorch/launch.py --reboot
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from mrclab.lab import Lab

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--reboot", action="store_true", help="reboot p0s0 from step 10 on")
reboot = parser.parse_args().reboot

with Lab.attach() as lab:
    hosts = lab.hosts[:: lab.fabric.hosts_per_leaf]
    job = {"MASTER_ADDR": hosts[0].name, "MASTER_PORT": "29500", "WORLD_SIZE": str(len(hosts))}
    job |= {"GLOO_SOCKET_IFNAME": "mrc0", "OMP_NUM_THREADS": "1"}
    ranks = [
        host.popen(
            [sys.executable, str(Path(__file__).with_name("train.py"))],
            env=os.environ | job | {"RANK": str(rank)},
            stdout=subprocess.DEVNULL if rank else subprocess.PIPE,
            text=True,
        )
        for rank, host in enumerate(hosts)
    ]
    spine = lab.switch("p0s0")
    try:
        for line in ranks[0].stdout or ():
            print(line, end="", flush=True)
            if reboot and line.startswith("step 10 "):
                spine.stop()
                print("p0s0 is off")
            if reboot and line.startswith("step 30 "):
                spine.start()
                print("p0s0 is back")
        sys.exit(any(rank.wait() for rank in ranks))
    finally:
        for rank in ranks:
            rank.terminate()
        if reboot:
            spine.start()
