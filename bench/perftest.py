"""Debian's ib_write_bw and ib_write_lat, beside the lab's own write."""

import re
from subprocess import PIPE

from bench.common import Figures, Measure, switch_kinds
from mrclab.lab import Lab

SECONDS = 8
WRITE_SIZE = 65_536  # perftest's default
AVERAGE_BANDWIDTH, TYPICAL_LATENCY = 3, 4  # columns of perftest's tables


def wait_for_a_write(lab: Lab, host: str) -> None:
    """perftest's clock starts with its writes, which come a second or two after its launch."""

    def received() -> int:
        return lab.host(host).stats().counters.payload_received

    goal = received() + WRITE_SIZE
    lab.wait_until(lambda: received() >= goal)


def perftest(lab: Lab, line: str, *, with_faults: bool = False) -> list[float]:
    """The last row of the client's table, from h0 to h5."""
    words, server = [*line.split(), "-F"], lab.host("h5")
    with server.popen(words, rdma=True, stdout=PIPE, stderr=PIPE):
        lab.wait_until(lambda: server.run(["ss", "-Hltn"], stdout=PIPE).stdout)
        with lab.host("h0").popen([*words, "h5"], rdma=True, stdout=PIPE, text=True) as client:
            if with_faults:
                wait_for_a_write(lab, "h5")
                lab.sleep(SECONDS * 5 / 16)  # just inside the middle half, which perftest measures
                lab.link("p0l0", "p0s1").down()
                lab.switch("p2s3").reboot(2)
            output, _ = client.communicate()
    lab.repair()
    row = re.findall(r"^ \d+ +\d+ .*", output, re.MULTILINE)[-1]
    return list(map(float, row.split()))


def ib_write_bw() -> Figures:
    line = f"ib_write_bw -D {SECONDS} --report_gbits"
    for kind in switch_kinds():
        with Lab.start("small", switch=kind) as lab:
            own = lab.write("h0", "h5", duration=SECONDS / 2).goodput
            yield f"{kind}: write, Mb/s", own / 1e6
            healthy = perftest(lab, line)[AVERAGE_BANDWIDTH] * 1e9
            yield f"{kind}: ib_write_bw, % of write", 100 * healthy / own
            latency = perftest(lab, "ib_write_lat -n 200")[TYPICAL_LATENCY]
            yield f"{kind}: ib_write_lat, typical ms", latency / 1000
            broken = perftest(lab, line, with_faults=True)[AVERAGE_BANDWIDTH] * 1e9
            yield f"{kind}: ib_write_bw through a cut and a reboot, % of write", 100 * broken / own


MEASURES: list[Measure] = [ib_write_bw]
