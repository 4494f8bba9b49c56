"""The forwarding loop on veth pairs. test_isolated.py runs these in a network namespace."""

import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from p4.v1 import p4runtime_pb2 as pb

from mrclab.softswitch import SwitchError
from mrclab.softswitch.process import SwitchProcess

from .kit import (
    ADDRESS,
    DEADLINE,
    DEVICE,
    Client,
    Command,
    request,
    station,
    station_frame,
    table_entry,
    wait_until,
)

ETH_P_ALL = 3


def run(tool, *lines):
    subprocess.run([tool, "-batch", "-"], input="\n".join(lines), text=True, check=True)


def wait_for_carrier(port):
    """The kernel enables an end's queue a moment after its peer comes up, and drops until then."""
    for end in port, f"{port}h":
        show = ["ip", "link", "show", "dev", end]
        wait_until(lambda show=show: b"state UP" in subprocess.check_output(show))


def open_interface(name):
    end = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    end.bind((name, ETH_P_ALL))
    end.settimeout(DEADLINE)
    return end


class Bench:
    """One switch whose port n leads to host n, which has the address n."""

    def __init__(self, switches, name, path):
        self.switches, self.name = switches, name
        self.ports = {number: f"{name}p{number}" for number in (1, 2, 3)}
        self.hosts = {}
        for number, port in self.ports.items():
            pair = f"{port} mtu 9500 type veth peer name {port}h mtu 9500"
            run("ip", f"link add {pair}", f"link set {port} up", f"link set {port}h up")
            wait_for_carrier(port)
            self.hosts[number] = open_interface(f"{port}h")
        before = time.monotonic()
        switches.start(name, DEVICE, path, self.ports)
        self.started = before, time.monotonic()
        self.client = Client(path)
        self.install()

    def install(self):
        self.client.set_program()
        stations = [station(bytes([number]), bytes([number])) for number in self.ports]
        assert self.client.write("INSERT", *stations) == ["OK"] * 3

    def counts(self, port):
        return self.switches.counts(self.name)[port]

    def delivers(self, frame, source=1):
        """Whether this is the next frame that its destination receives."""
        self.hosts[source].send(frame)
        return self.hosts[frame[5]].recv(10_000) == frame

    def loop_is_asleep(self):
        tasks = Path(f"/proc/{self.switches.pid}/task").iterdir()
        return any("(forwarding) S" in (task / "stat").read_text() for task in tasks)


@pytest.fixture(scope="module")
def switches(tmp_path_factory):
    links_up = subprocess.check_output(["ip", "link", "show", "up"])
    assert not links_up, "these tests change the network; run them under unshare -rn"
    ipv6 = Path("/proc/sys/net/ipv6/conf/default/disable_ipv6")
    if ipv6.exists():
        ipv6.write_text("1")
    with SwitchProcess(tmp_path_factory.mktemp("switches") / "log") as process:
        yield process


@pytest.fixture
def bench(switches, tmp_path_factory):
    folder = tmp_path_factory.mktemp("s")
    made = Bench(switches, folder.name, folder / "p4runtime")
    yield made
    made.client.close()
    switches.stop(made.name)
    for host in made.hosts.values():
        host.close()


def test_frames_of_every_size_pass_and_larger_ones_are_counted(bench):
    assert all(bench.delivers(station_frame(2, bytes(size - 14))) for size in (14, 60, 9216))
    bench.hosts[1].send(station_frame(2, bytes(9217 - 14)))
    assert bench.delivers(station_frame(2))
    assert (bench.counts(1).received, bench.counts(1).receive_drops) == (4, 1)
    assert bench.counts(2).sent == 4


def test_a_burst_keeps_its_order_on_each_port(bench):
    frames = [station_frame(2 + number % 2, bytes([number]) * 50) for number in range(100)]
    for frame in frames:
        bench.hosts[1].send(frame)
    assert [bench.hosts[frame[5]].recv(100) for frame in frames] == frames


def test_a_frame_may_leave_by_its_own_port(bench):
    assert bench.delivers(station_frame(1))


def test_a_vlan_tag_reaches_the_program(bench):
    bench.hosts[1].send(station_frame(2, b"\0\x05\x88\xb6" + bytes(46), 0x8100))
    bench.hosts[2].recv(100)
    counted = bench.client.read(table_entry("stations", counter_data={}))
    assert sum(entity.table_entry.counter_data.byte_count for entity in counted) == 64


def test_what_others_send_out_of_a_port_is_not_input(bench):
    with open_interface(bench.ports[1]) as intruder:
        intruder.send(station_frame(2, b"outgoing"))
    assert bench.delivers(station_frame(2))
    assert bench.counts(1).received == 1


def test_a_port_that_goes_down_or_away_disturbs_no_other(bench):
    for change in ("set {} down", "set {} up", "del {}"):
        run("ip", f"link {change.format(bench.ports[3])}")
        if change.endswith("up"):
            wait_for_carrier(bench.ports[3])
            assert bench.delivers(station_frame(1), source=3)
        bench.hosts[1].send(station_frame(3))
        assert bench.delivers(station_frame(2))
        wait_until(bench.loop_is_asleep)
    assert bench.counts(3).send_drops >= 2


def test_a_full_qdisc_holds_up_no_other_port(bench):
    run("tc", f"qdisc add dev {bench.ports[3]} root tbf rate 1kbit burst 1600 limit 3000")
    for _ in range(50):
        bench.hosts[1].send(station_frame(3, bytes(1000)))
        assert bench.delivers(station_frame(2))
    assert bench.counts(3).send_drops > 40


def test_multicast_makes_more_copies_than_a_batch_holds(bench):
    replicas = [{"egress_port": 2, "instance": number} for number in range(70)]
    group = {"multicast_group_entry": {"multicast_group_id": 1, "replicas": replicas}}
    assert bench.client.write("INSERT", pb.Entity(packet_replication_engine_entry=group)) == ["OK"]
    bench.hosts[1].send(request(Command.MULTICAST, 1))
    assert [bench.hosts[2].recv(100)[15] for _ in replicas] == list(range(70))


def test_time_runs_in_microseconds_from_the_switchs_start(bench):
    sent = time.monotonic()
    bench.hosts[2].send(request(Command.STAMP))
    seconds = int.from_bytes(bench.hosts[1].recv(100)[ADDRESS], "big") / 10**6
    assert sent - bench.started[1] <= seconds <= time.monotonic() - bench.started[0]


def test_tables_and_programs_change_under_traffic(bench):
    def churn():
        others = [station(bytes([1, number]), b"\3") for number in range(100)]
        for _ in range(3):
            assert bench.client.write("INSERT", *others) == ["OK"] * 100
            bench.client.set_program("RECONCILE_AND_COMMIT")
            assert bench.client.write("DELETE", *others) == ["OK"] * 100

    with ThreadPoolExecutor(1) as pool:
        churning = pool.submit(churn)
        while not churning.done():
            assert bench.delivers(station_frame(2))
        churning.result()


def test_a_restarted_switch_drops_all_until_it_has_a_program(bench):
    bench.switches.stop(bench.name)
    bench.switches.start(bench.name, DEVICE, bench.client.socket, bench.ports)
    bench.hosts[1].send(station_frame(2, b"too early"))
    wait_until(lambda: bench.counts(1).received == 1)
    bench.client.close()
    bench.client = Client(bench.client.socket)
    bench.install()
    assert bench.delivers(station_frame(2))


def test_a_missing_interface_is_named(bench):
    path = bench.client.socket.with_name("other")
    with pytest.raises(SwitchError, match="cannot open absent as port 2: there is no such"):
        bench.switches.start("other", 1, path, {1: bench.ports[1], 2: "absent"})
    assert not path.exists()
    assert bench.delivers(station_frame(2))
