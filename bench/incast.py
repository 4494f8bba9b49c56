"""Simulates incasts of every width, and prints what reaches the receiver once they have settled.

    python -m bench.incast --senders 7 127 --rates 100Gbit --planes 1 --mtus 4096

It ends with status 1 if a QP died, a path was retired, or goodput fell short. A cell costs about
as much as its senders' first windows hold packets: with 1,023 senders of 256 bytes, millions.
"""

import argparse
import itertools
import math
import statistics
import sys
from typing import Any, NamedTuple

from bench.common import Figures
from mrclab.lab import JobSpec, Lab
from mrclab.topo.frames import TRIM_SIZE

LEAST_GOODPUT = 0.85


class Cell(NamedTuple):
    senders: int
    rate: str
    planes: int
    mtu: int

    @property
    def fabric(self) -> dict[str, Any]:
        on_a_leaf = math.ceil(math.sqrt(self.senders + 1))
        return {
            "planes": self.planes,
            "leaves": math.ceil((self.senders + 1) / on_a_leaf),
            "spines": min(on_a_leaf, 8),
            "hosts_per_leaf": on_a_leaf,
            "link_rate": self.rate,
            "mtu": self.mtu,
        }


class Outcome(NamedTuple):
    goodput: float
    """As a share of what the receiver's links can carry beside headers."""
    trimmed_headers: float
    """Their share of those links."""
    paths_retired: int
    """From the start."""
    error: str

    @property
    def holds(self) -> bool:
        return self.goodput >= LEAST_GOODPUT and not self.paths_retired and not self.error


def run_cell(cell: Cell, seed: int, keys: dict[str, object] | None = None) -> Outcome:
    with Lab.start(cell.fabric | {"lengths_only": True}, keys, sim=True, seed=seed) as lab:
        sizing, receiver = lab.sizing, lab.host("h0")
        flows = tuple((sender, 0) for sender in range(1, cell.senders + 1))
        job = lab.start_job(JobSpec("stream", flows))
        # A sender learns only from its own packets, so time counts in turns of all senders. Small
        # packets take more of them, since their headers are slow to drain.
        turn = cell.senders * sizing.frame_time / cell.planes
        turns = 4 + 60 * TRIM_SIZE / sizing.frame_bytes
        lab.sleep(15 * sizing.base_rtt + turns * turn)

        window = max(10 * sizing.base_rtt, 4 * turn, 400 * sizing.frame_time / cell.planes)
        placed, trims = job.status().placed, receiver.stats().counters.trims_received
        lab.sleep(window)
        status, frames = job.status(), window / sizing.frame_time * cell.planes
        trims = receiver.stats().counters.trims_received - trims
        return Outcome(
            goodput=(status.placed - placed) / cell.mtu / frames,
            trimmed_headers=trims * TRIM_SIZE / sizing.frame_bytes / frames,
            paths_retired=status.paths_retired,
            error=status.error or "",
        )


def slowest_share(
    fabric: dict[str, Any], seed: int, marking: bool, rtts: int = 1000, senders: int = 7
) -> float:
    """Of senders on other leaves than their receiver: the slowest, over the mean."""
    leaves = 1 + math.ceil(senders / 4)
    shape = {"leaves": leaves, "spines": 4, "hosts_per_leaf": 4, "queue": {"ecn_last_hop": marking}}
    with Lab.start(shape | fabric, sim=True, seed=seed) as lab:
        job = lab.start_job(JobSpec("stream", tuple((4 + n, 0) for n in range(senders))))
        lab.sleep(f"{rtts} rtt")
        placed = job.status().flows.values()
        return min(placed) / statistics.mean(placed)


def worst_share(senders: int, planes: int, rate: str, marking: bool = False) -> tuple[str, float]:
    fabric = {"planes": planes, "link_rate": rate, "lengths_only": True}
    shares = [slowest_share(fabric, seed, marking, senders=senders) for seed in range(5)]
    label = f"{senders} to 1, {planes} x {rate}{', last hop marking' if marking else ''}"
    return f"{label}: slowest over mean, worst of 5 seeds (%)", min(shares) * 100


def incast_fairness() -> Figures:
    for planes, rate in (2, "2.5Mbit"), (1, "100Gbit"), (1, "400Gbit"), (2, "400Gbit"):
        for marking in False, True:
            yield worst_share(7, planes, rate, marking)
    for planes, rate in (2, "2.5Mbit"), (1, "100Gbit"):
        for senders in 14, 31, 63:
            yield worst_share(senders, planes, rate)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.incast", description=__doc__)
    parser.add_argument("--senders", type=int, nargs="+", default=[2, 7, 31, 127])
    parser.add_argument("--rates", nargs="+", default=["2.5Mbit", "100Gbit", "400Gbit"])
    parser.add_argument("--planes", type=int, nargs="+", default=[1, 4])
    parser.add_argument("--mtus", type=int, nargs="+", default=[4096, 256])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    given = parser.parse_args()

    print("| Senders | Rate | Planes | mtu | Seed | Goodput | Trimmed headers | Retired | Error |")
    print("|---" * 9 + "|")
    all_hold = True
    for values in itertools.product(given.senders, given.rates, given.planes, given.mtus):
        for seed in given.seeds:
            outcome = run_cell(Cell(*values), seed)
            all_hold &= outcome.holds
            shares = f"{outcome.goodput:.1%}", f"{outcome.trimmed_headers:.1%}"
            row = *values, seed, *shares, outcome.paths_retired, outcome.error
            print(f"| {' | '.join(map(str, row))} |", flush=True)
    sys.exit(0 if all_hold else 1)


MEASURES = [incast_fairness]

if __name__ == "__main__":
    main()
