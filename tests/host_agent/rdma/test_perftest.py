"""Debian's perftest and ibverbs-utils, unchanged."""

import os
import re
import signal
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE, STDOUT

import pytest

from mrclab.drills import load_drill, run_drill
from mrclab.lab import Lab
from mrclab.lab.live import rdma
from support import tshark
from support.cli import eventually, mrclab, processes_of
from support.drills import small_drill
from support.homes import home  # noqa: F401
from support.subprocesses import ROOT, sanitised

pytestmark = [pytest.mark.live, pytest.mark.needs("ib_write_bw", "ibv_devices")]

BMV2 = pytest.param("bmv2", marks=[pytest.mark.slow, pytest.mark.needs("simple_switch_grpc")])
OUTPUT = {"stdout": PIPE, "stderr": STDOUT, "text": True}


@pytest.fixture(scope="module", params=["embedded", BMV2])
def running(request):
    with Lab.start("tiny", switch=request.param, name="default") as lab:
        yield lab


@pytest.fixture
def lab(running):
    yield running
    running.repair()


@contextmanager
def perftest(lab, line, with_device=True):
    """The server on h1, and its client on h0."""
    words, options = line.split(), OUTPUT | {"rdma": with_device}
    with lab.host("h1").popen(["stdbuf", "-oL", *words], **options) as server:
        try:
            eventually(lambda: lab.host("h1").run(["ss", "-Hltn"], stdout=PIPE).stdout)
            with lab.host("h0").popen([*words, "h1"], **options) as client:
                try:
                    yield server, client
                finally:
                    client.terminate()
        finally:
            server.terminate()


def rows(process):
    """The size and the iterations of each row of its table."""
    output = process.stdout.read()
    assert process.wait() == 0 and "mrclab:" not in output, output
    found = re.findall(r"^ (\d+) +(\d+) .*\d\.\d", output, re.MULTILINE)
    return [(int(size), int(count)) for size, count in found]


def received(lab, host):
    return lab.host(host).stats().counters.payload_received


@pytest.mark.thorough
def test_the_device_is_listed_only_with_the_flag(lab):
    assert re.search(r"mrc0\s+024d524300000002", mrclab("exec h1 --rdma -- ibv_devices").stdout)
    info = mrclab("exec h0 --rdma -- ibv_devinfo -v").stdout
    assert re.search(r"state:\s+PORT_ACTIVE", info) and "::ffff:10.0.0.1, RoCE v2" in info
    assert "mrc0" not in lab.host("h0").run(["ibv_devices"], **OUTPUT).stdout
    assert "p0l0 is a switch" in mrclab("exec p0l0 --rdma -- ibv_devices", status=2).stderr


@pytest.mark.thorough(sample=1)
@pytest.mark.parametrize(
    ("line", "row", "each_way"),
    [
        ("ib_write_bw -s 10000 -n 20 --report_gbits", (10000, 20), (200_000, 0)),
        ("ib_write_bw -s 5000 -n 10 -q 3 -b -m 1024", (5000, 30), (150_000, 150_000)),
        ("ib_write_lat -s 100 -n 20", (100, 20), (2000, 2000)),
    ],
)
def test_its_bytes_cross_the_fabric(lab, line, row, each_way):
    before = [received(lab, host) for host in ("h1", "h0")]
    with perftest(lab, f"{line} -F") as (server, client):
        assert rows(client) == rows(server) == [row]
    for host, start, size in zip(("h1", "h0"), before, each_way, strict=True):
        # The rest is perftest's own TCP connection.
        assert size <= received(lab, host) - start < size + 20_000


@pytest.mark.needs("tshark")
def test_it_goes_on_through_faults_and_uses_every_path(lab, tmp_path):
    def progress(size):
        goal = received(lab, "h1") + size
        lab.wait_until(lambda: received(lab, "h1") >= goal)

    capture, line = tmp_path / "h0.pcapng", "ib_write_bw -F -t 4 --run_infinitely"
    with perftest(lab, line) as (_, client):
        with lab.capture(capture, "h0"):
            progress(300_000)
        lab.link("p0l0", "p0s0").down()
        progress(300_000)
        lab.switch("p1s1").stop()
        progress(300_000)
        lab.switch("p1s1").start()
        progress(300_000)
        assert client.poll() is None
    its_own = "mrc.reth.dmalen == 65536"
    paths = Counter(
        tuple(r.values()) for r in tshark.fields(capture, "mrc.plane", "mrc.spine", where=its_own)
    )
    assert sorted(paths) == [(plane, spine) for plane in "01" for spine in "01"]


def test_a_killed_program_leaves_nothing_in_the_agent(lab):
    processes = processes_of(lab.status().pid)
    agents = [
        Path(f"/proc/{pid}/fd") for pid, line in processes.items() if "daemon.process" in line
    ]

    def held():
        links = [os.path.realpath(file) for agent in agents for file in agent.iterdir()]
        return [link for link in links if link.endswith("/mem") or "pipe:" in link]

    before = held()
    with perftest(lab, "ib_write_bw -F -q 4 --run_infinitely"):
        goal = received(lab, "h1") + 100_000
        lab.wait_until(lambda: received(lab, "h1") > goal)
        assert len(held()) > len(before)
        for pid, line in processes_of(lab.status().pid).items():
            if line.startswith("ib_write_bw"):
                os.kill(pid, signal.SIGKILL)
        eventually(lambda: held() == before)
    # A QP that was left would go on trying until `give_up`.
    patience = lab.fabric.transport.give_up / 2
    lab.wait_until(lambda: not any(window.busy for window in lab.windows("h0")), patience)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ib_send_bw", "ibv_post_send: MRC has only RDMA writes, and this is a send"),
        ("ib_read_bw", "ibv_post_send: MRC has only RDMA writes, and this is a read"),
        ("ib_atomic_bw", "ibv_post_send: MRC has only RDMA writes, and this is an atomic"),
    ],
)
def test_what_mrc_lacks_fails_with_one_line(lab, line, cause):
    with perftest(lab, f"{line} -F") as (_, client):
        said = [each for each in client.stdout if each.startswith("mrclab: ")]
        assert client.wait() != 0
    assert len(said) == 1 and cause in said[0]


def test_rdma_cm_fails_with_one_line(lab):
    done = lab.host("h0").run(["ib_write_bw", "-R"], rdma=True, **OUTPUT)
    assert done.returncode != 0 and done.stdout.count("MRC has no RDMA CM") == 1


def test_it_is_a_drills_command(lab):
    line = "ib_write_bw -F -n 10"
    patient = f"until {line} h1; do sleep 0.1; done"
    traffic = [
        {"name": "server", "pattern": "command", "hosts": "h1", "command": line},
        {"name": "client", "pattern": "command", "hosts": "h0", "command": patient},
        {"name": "own", "pattern": "command", "hosts": "h0", "rdma": True,
         "command": "env | grep -q LD_PRELOAD"},
        {"name": "off", "pattern": "command", "hosts": "h0", "rdma": False,
         "command": "! ibv_devices | grep mrc0"},
    ]  # fmt: skip
    timeline = [{"do": "link-down", "target": "p0l0-p0s0", "at": "10ms"}]
    drill = small_drill(duration="60s", traffic=traffic, timeline=timeline)
    result = run_drill(load_drill(drill, lab=lab), lab=lab)
    assert [(check.check, check.passed) for check in result.checks] == [("exit-status", True)]
    assert re.search(r"^ 65536 +10 ", result.runs[0].commands[1].output, re.MULTILINE)


@pytest.mark.slow
def test_all_sizes_under_the_sanitizers(lab, monkeypatch):
    settings = sanitised()
    monkeypatch.setenv("MRCLAB_CFLAGS", settings["MRCLAB_CFLAGS"])
    preload = f"LD_PRELOAD={settings['LD_PRELOAD']}:{rdma.library()} ASAN_OPTIONS=detect_leaks=0"
    with perftest(lab, f"env {preload} ib_write_bw -F -a -n 5", with_device=False) as (_, client):
        assert rows(client) == [(2**power, 5) for power in range(1, 24)]


@pytest.mark.slow
def test_the_example_drill_passes(lab):
    plan = load_drill(ROOT / "examples/perftest.yaml", switch=lab.status().switch)
    assert [check.passed for check in run_drill(plan).checks] == [True]
