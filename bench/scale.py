"""How large a fabric fits, live and simulated, and how cost grows."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.common import MIB, Figures, in_new_process, memory, processes, ring, switch_kinds
from mrclab.lab import JobSpec, Lab
from mrclab.lab.sim.backend import SimBackend
from mrclab.topo.load import load_fabric

RATE_OF_64_HOSTS = "1Mbit"


@contextmanager
def _up(preset: str, kind: str) -> Iterator[tuple[Lab, float]]:
    """A lab from the real command, and the seconds that it took."""
    command = [sys.executable, "-m", "mrclab.cli", "up", preset, "--switch", kind, "--lab", "bench"]
    start = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd="/")
    took = time.monotonic() - start
    lab = Lab.attach("bench")
    try:
        yield lab, took
    finally:
        lab.down()


def up_small() -> Figures:
    for kind in switch_kinds():
        with _up("small", kind) as (_, took):
            yield f"`up small`, {kind} (s)", took


def up_wide() -> Figures:
    with _up("wide", "embedded") as (lab, took):
        yield "`up wide`, embedded (s)", took
        lab.write("h0", "h2", size="4MiB")
        yield "... paths used by a transfer", sum(p.packets > 0 for p in lab.host("h0").paths("h2"))
        yield "... memory of its processes (MiB)", memory(processes(lab)) / MIB


def hosts_64() -> Figures:
    shape = {"leaves": 8, "spines": 8, "hosts_per_leaf": 8, "link_rate": RATE_OF_64_HOSTS}
    with Lab.start(shape, switch="embedded") as lab:
        frames, before = lab.count_frames(), lab.stats()
        with lab.start_job(JobSpec("all-reduce", ring(64, stride=8), size=2 * MIB, steps=1)) as job:
            lab.sleep(2)
            lab.switch("p0s0").reboot()
            lab.wait_until(lambda: lab.sleep(0.5) or job.status().finished, 120)  # type: ignore[func-returns-value]
            status, after = job.status(), lab.stats()
        machine = lab.overload_report(before, after, lab.count_frames() - frames)
    passed = status.verified and status.retransmits > 0 and not machine.overloaded
    yield f"64 hosts at {RATE_OF_64_HOSTS}, all-reduce through a reboot: passed (1 or 0)", passed
    yield "... its step (s)", status.step_times[0]
    yield "... the worst agent's lateness (%)", machine.late * 100


def _simulate(hosts: int, size: int, qps: int = 1, fail: bool = False) -> tuple[float, float, int]:
    """Hosts spread over `131k` write round a ring. Returns seconds, peak MiB and frame-hops."""
    start = time.monotonic()
    backend = SimBackend(load_fabric("131k", {"transport.qps": qps}), seed=0)
    lab = Lab(backend)
    spread = [number * (131_072 // hosts) for number in range(hosts)]
    flows = tuple(zip(spread, spread[1:] + spread[:1], strict=True))
    job = lab.start_job(JobSpec("stream", flows, size=size))
    if fail:
        lab.sleep("2us")
        lab.switch("p0s0").stop()
    status = job.wait()
    assert status.verified and status.retransmits >= fail
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return time.monotonic() - start, peak, backend.network.frame_hops


def sim_131k() -> Figures:
    seconds, peak, _ = in_new_process(_simulate, 64, MIB, 1, True)
    yield "`131k`: 64 hosts write 1 MiB each through a spine failure (s)", seconds
    yield "... peak memory (MiB)", peak


def growth() -> Figures:
    cases = {
        "bytes": ((2, 8 * MIB), (2, 80 * MIB)),
        "QPs": ((2, 4 * MIB, 16), (2, 40 * MIB, 160)),
        "simulated hosts": ((8, MIB), (80, MIB)),
    }
    for what, (small, large) in cases.items():
        base = in_new_process(_simulate, *small)[0]
        seconds, _, hops = in_new_process(_simulate, *large)
        yield f"Time for ten times the {what}", seconds / base
        if what == "bytes":
            yield "Simulated frame-hops a second", hops / seconds


def _file_transfer_memory(size: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "in")
        with source.open("wb") as stream:
            stream.truncate(size)
        with Lab.start("tiny", {"link_rate": "200Mbit"}, switch="embedded") as lab:
            agents, peaks = processes(lab, "host_agent.daemon"), [0.0]
            lab.write(
                "h0", "h1", file=source, to=Path(folder, "out"),
                progress=lambda _: peaks.append(memory([*agents, Path("/proc/self")])),
            )  # fmt: skip
    return max(peaks) / MIB


def file_memory() -> Figures:
    for size in 10, 100:
        peak = in_new_process(_file_transfer_memory, size * MIB)
        yield f"Memory of agents and client for a file of {size} MiB (MiB)", peak


MEASURES = [up_small, up_wide, hosts_64, sim_131k, growth, file_memory]
