"""A drill small enough to simulate in a tenth of a second."""

import json

from mrclab.drills import load_drill, run_drill

FABRIC = {"planes": 2, "leaves": 2, "spines": 2, "hosts_per_leaf": 2, "link_rate": "2.5Mbit"}
TRANSFER = {"name": "transfer", "pattern": "pairs", "hosts": ["h0", "h2"]}
TRAINING = {"pattern": "training", "hosts": ["h0", "h2"], "size": "128KiB", "compute": "5 frames"}
OUTAGE = {"do": "link-down", "target": "p0l0-p0s0", "at": "100 frames", "lasts": "150 frames"}


def small_drill(**keys):
    return {"fabric": FABRIC, "duration": "450 frames", "traffic": [TRANSFER]} | keys


def simulate(out=None, **keys):
    return run_drill(load_drill(small_drill(**keys), sim=True), out)


def drill_file(folder, **keys):
    path = folder / "drill.json"
    path.write_text(json.dumps(small_drill(**keys), indent=1))
    return path
