"""Ordinary programs, over each host's `mrc0`."""

import hashlib
import json
import os
import sys
from contextlib import contextmanager
from subprocess import PIPE

import pytest

from mrclab.lab import Lab

pytestmark = [pytest.mark.live, pytest.mark.needs("ping")]

BMV2 = pytest.param("bmv2", marks=[pytest.mark.slow, pytest.mark.needs("simple_switch_grpc")])

UDP_RECEIVER = """
import socket
listener = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
listener.bind(("", 9000)), listener.settimeout(60), print("ready", flush=True)
print([int(listener.recv(4000)) for _ in range(60)])
"""
UDP_SENDER = """
import socket
sender = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
for number in range(60):
    sender.sendto(str(number).encode().ljust(1400 if number % 2 else 8), ("h1", 9000))
"""
TCP_RECEIVER = """
import hashlib, socket
listener = socket.create_server(("", 9001))
print("ready", flush=True)
print(hashlib.sha256(listener.accept()[0].makefile("rb").read()).hexdigest())
"""
TCP_SENDER = """
import socket, sys
with socket.create_connection(("h1", 9001)) as connection:
    while data := sys.stdin.buffer.read1():
        connection.sendall(data)
"""


@pytest.fixture(scope="module", params=["embedded", BMV2])
def running(request):
    with Lab.start("tiny", switch=request.param, name=f"mrc0-{os.getpid()}") as lab:
        yield lab


@pytest.fixture
def lab(running):
    yield running
    running.repair()


def python(program):
    return [sys.executable, "-I", "-c", program]


@contextmanager
def started(host, command, **options):
    with host.popen(command, stdout=PIPE, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.mark.parametrize(("family", "address"), [("-4", "10.0.0.2"), ("-6", "fd00::2")])
@pytest.mark.parametrize("size", [56, 9000])
def test_ping_by_name(lab, family, address, size):
    if family == "-6" and not os.path.exists("/proc/net/if_inet6"):
        pytest.skip("this kernel has no IPv6")
    ping = ["ping", family, "-n", "-c1", "-W30", f"-s{size}", "h1"]
    assert f"bytes from {address}" in lab.host("h0").run(ping, stdout=PIPE, text=True).stdout


def test_packets_come_out_in_order_though_some_are_lost_on_the_way(lab):
    lab.link("h0", "p0l0").loss("50%")
    with started(lab.host("h1"), python(UDP_RECEIVER)) as receiver:
        receiver.stdout.readline()
        lab.host("h0").run(python(UDP_SENDER), check=True)
        assert json.loads(receiver.stdout.read()) == list(range(60))


def test_ping_loses_nothing_while_a_spine_reboots(lab):
    count, spine = 10, lab.switch("p0s0")
    with started(lab.host("h0"), ["ping", "-i0.2", "-s3000", "-w120", "h1"], text=True) as ping:
        replies = (line.split("icmp_seq=")[1].split()[0] for line in ping.stdout if "seq=" in line)
        numbers = [next(replies)]
        spine.stop()
        numbers += [next(replies) for _ in range(count)]
        spine.start()
        numbers += [next(replies) for _ in range(count // 2)]
    assert list(map(int, numbers)) == list(range(1, len(numbers) + 1))


def test_a_tcp_connection_lives_through_a_reboot(lab):
    part, spine = os.urandom(400_000), lab.switch("p1s1")
    with started(lab.host("h1"), python(TCP_RECEIVER), text=True) as receiver:
        receiver.stdout.readline()
        with started(lab.host("h0"), python(TCP_SENDER), stdin=PIPE) as sender:
            for step in spine.stop, spine.start, sender.stdin.close:
                sender.stdin.write(part)
                step()
            assert sender.wait() == 0
        assert receiver.stdout.read().strip() == hashlib.sha256(3 * part).hexdigest()


@pytest.mark.slow
@pytest.mark.needs("iperf3")
def test_iperf3(lab):
    with started(lab.host("h1"), ["iperf3", "-s", "-1", "--forceflush"], text=True) as server:
        assert any("listening" in line for line in server.stdout)
        client = lab.host("h0").run(["iperf3", "-c", "h1", "-t1", "-J"], stdout=PIPE, check=True)
    assert json.loads(client.stdout)["end"]["sum_received"]["bytes"] > 0
