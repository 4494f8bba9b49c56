"""A drill written in Python: how many spines of a plane can hang before a transfer slows?

Run it with `python examples/python_drill.py`, and add --live for a live fabric.
"""

import sys

from mrclab.drills import load_drill, run_drill

SPINES = 4


def drill_with_hung_spines(count: int) -> dict[str, object]:
    """A drill is the same keys as in a file, so ordinary code can compute them."""
    return {
        "name": f"{count} hung spines",
        "fabric": {"leaves": 2, "spines": SPINES, "hosts_per_leaf": 1, "link_rate": "2.5Mbit"},
        "duration": "400 frames",
        "traffic": [{"pattern": "pairs", "hosts": ["h0", "h1"]}],
        "timeline": [
            {"do": "switch-hang", "target": f"p0s{spine}", "at": "150 frames"}
            for spine in range(count)
        ],
        "checks": [{"check": "goodput", "since": "250 frames", "min": "90%", "of": "before"}],
    }


def main() -> None:
    for count in range(1, SPINES + 1):
        plan = load_drill(drill_with_hung_spines(count), sim="--live" not in sys.argv)
        result = run_drill(plan)  # with out="some/folder", it writes the report too
        print(f"{result.name}: {result.verdict}, goodput {result.checks[-1].measured}")


if __name__ == "__main__":
    main()
