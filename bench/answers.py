"""How soon the command answers: its help, `status`, and input that is past a limit."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.common import Figures
from mrclab.lab import Lab

_DRILL = "duration: 100 frames\ntraffic: [{pattern: pairs, hosts: [h0, h1]}]\n"
_LARGEST = "fabric: {planes: 16, leaves: 1024, spines: 1024, hosts_per_leaf: 1024}\n"
_JOBS = "duration: 100 frames\nfabric: 131k\ntraffic:\n"


def _hosts(first: int, count: int) -> str:
    return " ".join(f"h{number}" for number in range(first, first + count))


PAST_A_LIMIT = {
    "size": "#" * 300_000,
    "nesting": "a:\n" + "- " * 100_000 + "x",
    "aliases": "a0: &a0 [x]\n"
    + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(9)),
    "aliased text": _JOBS + f"- &t {{pattern: ring, hosts: {_hosts(0, 4000)}}}\n"
    + "- *t\n" * 20_000,
    "entries": _DRILL + _LARGEST + "timeline:\n- &e {do: deny, target: p0s*, pick: 1}\n"
    + "- *e\n" * 10_000,
    "targets": _DRILL + _LARGEST + "timeline: [{do: link-down, target: h*-p*l*}]",
    "flows in a job": _LARGEST + "duration: 1 rtt\ntraffic: [{pattern: all-to-all}]",
    "flows in a run": _JOBS + f"- &t {{pattern: all-to-all, hosts: {_hosts(0, 64)}}}\n"
    + "".join(f"- {{<<: *t, name: j{n}}}\n" for n in range(1000)),
    "simulated hosts": _JOBS
    + "".join(f"- {{pattern: ring, name: j{n}, hosts: {_hosts(n, 3000)}}}\n" for n in (0, 3000)),
    "runs": _DRILL + "runs:\n" + "".join(f"- {{name: r{n}}}\n" for n in range(10_000)),
    "a step's size": "duration: 1s\ntraffic: [{pattern: all-reduce, size: 1TB}]",
}  # fmt: skip


def _run(*arguments: str, status: int = 0) -> tuple[float, float]:
    """Seconds, and peak memory in MiB."""
    command = [str(Path(sys.executable).with_name("mrclab")), *arguments]
    start = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, ending, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(ending)
    assert process.returncode == status, arguments
    return time.monotonic() - start, usage.ru_maxrss / 1024


def answers() -> Figures:
    yield "`--help` (s)", _run("--help")[0]
    with Lab.start("small") as lab:
        yield "`status` of `small` (s)", _run("status", "--lab", lab.name)[0]


def refusals() -> Figures:
    costs = {"a live fabric": _run("up", "131k", status=3)}
    with tempfile.TemporaryDirectory() as folder:
        for limit, text in PAST_A_LIMIT.items():
            (file := Path(folder, "drill.yaml")).write_text(text)
            costs[limit] = _run("drill", str(file), "--sim", "--out", f"{folder}/out", status=2)
    for limit, (seconds, _) in costs.items():
        yield f"Refusing too much: {limit} (s)", seconds
    yield "... the most memory that any took (MiB)", max(peak for _, peak in costs.values())


MEASURES = [answers, refusals]
