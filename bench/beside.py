"""Measures failover and the cost of loss here and in another version of mrclab, in one run.

    python -m bench.beside OTHER_VENV/bin/python [--live embedded]

Both run this very file, which therefore uses only what every release offers.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator

from mrclab.lab import Job, JobSpec, Lab

Figures = Iterator[tuple[str, float]]

FAST = {"planes": 4, "leaves": 2, "spines": 8, "hosts_per_leaf": 2, "link_rate": "100Gbit"}
PAIR = JobSpec("stream", ((0, 2),))
CUTS = 6
PATH_SETS = {
    "32 paths": {},
    "1 path a plane": {"transport.active_paths": 4},
    "1 path on 1 plane": {"planes": 1, "transport.active_paths": 1},
}


def _goodput(lab: Lab, job: Job, time: str) -> float:
    before, start = job.status().placed, lab.now
    lab.sleep(time)
    return (job.status().placed - before) * 8 / (lab.now - start)


def _cuts(lab: Lab, outage: str) -> Iterator[tuple[float, float]]:
    """For each cut of a link in use: how long data is still sent to it, and goodput meanwhile."""
    with lab.start_job(PAIR) as job:
        for _ in range(CUTS):
            lab.sleep("4 rtt")
            used = [path for path in lab.host("h0").paths("h2") if path.active]
            victim = min(used, key=lambda path: path.ev)
            lab.link(*victim.hops[1:3]).down()
            cut_at = lab.now
            goodput = _goodput(lab, job, outage)
            path = next(path for path in lab.host("h0").paths("h2") if path.ev == victim.ev)
            yield max(0.0, (path.last_data_at or cut_at) - cut_at), goodput
            lab.repair()
            lab.sleep(outage)


def simulated(seed: int) -> Figures:
    for name, keys in PATH_SETS.items():
        with Lab.start(FAST, keys, sim=True, seed=seed) as lab:
            for seconds, goodput in _cuts(lab, "80us"):
                yield f"Data on a cut link, {name} (µs)", seconds * 1e6
                yield f"... goodput in the 80 µs of the cut, {name} (Gb/s)", goodput / 1e9
    with Lab.start(FAST, sim=True, seed=seed) as lab, lab.start_job(PAIR) as job:
        lab.sleep("5 rtt")
        lab.switch("p0l1").hang()
        yield "Goodput in the 100 µs after a leaf hangs (Gb/s)", _goodput(lab, job, "100us") / 1e9
    for loss in 0.001, 0.01, 0.05:
        with Lab.start(FAST, sim=True, seed=seed) as lab:
            for plane in range(4):
                for spine in range(8):
                    lab.link(f"p{plane}l0", f"p{plane}s{spine}").loss(loss)
            job = lab.start_job(PAIR)
            lab.sleep("50us")
            yield f"Goodput with {loss:.1%} loss (Gb/s)", _goodput(lab, job, "400us") / 1e9


def live(switch: str, seed: int) -> Figures:
    fabric = {"planes": 2, "leaves": 2, "spines": 4, "hosts_per_leaf": 2, "link_rate": "10Mbit"}
    with Lab.start(fabric, switch=switch, seed=seed) as lab:
        for seconds, goodput in _cuts(lab, "500ms"):
            yield f"Data on a cut link, {switch} at 10Mbit (ms)", seconds * 1e3
            yield "... goodput in the 500 ms of the cut (Mb/s)", goodput / 1e6


def _measured_by(python: str, seed: int, switch: str | None) -> list[tuple[str, float]]:
    command = [python, __file__, python, "--only-seed", str(seed)]
    printed = subprocess.check_output([*command, *(["--live", switch] if switch else [])])
    return [(label, value) for label, value in json.loads(printed)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.beside", description=__doc__)
    parser.add_argument("python", help="an interpreter that has the other mrclab installed")
    parser.add_argument("--seeds", type=int, default=5, help="(default: 5)")
    parser.add_argument("--live", metavar="SWITCH", help="measure live instead: embedded or bmv2")
    parser.add_argument("--only-seed", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if (seed := arguments.only_seed) is not None:
        return print(
            json.dumps([*(live(arguments.live, seed) if arguments.live else simulated(seed))])
        )

    figures: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for seed in range(arguments.seeds):
        for side, python in enumerate((sys.executable, arguments.python)):
            for label, value in _measured_by(python, seed, arguments.live):
                figures[label][side].append(value)
    print("| Figure: mean (range) | Here | The other |\n|---|---|---|")
    for label, sides in figures.items():
        cells = (f"{statistics.mean(v):.4g} ({min(v):.4g} to {max(v):.4g})" for v in sides)
        print(f"| {label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
