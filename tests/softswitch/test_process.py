"""Starting and stopping switches, and what is said when that fails."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from mrclab.softswitch import SwitchError
from mrclab.softswitch.process import SwitchProcess

from .kit import DEVICE, Client, station, table_entry, wait_until


@pytest.fixture
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("s")  # short enough for a socket's name


@pytest.fixture
def switches(folder):
    with SwitchProcess(folder / "log") as process:
        yield process


def test_a_restarted_switch_remembers_nothing(switches, folder):
    path = folder / "p4runtime"
    switches.start("s", DEVICE, path, {})
    before = Client(path)
    before.set_program()
    assert before.write("INSERT", station(b"\1", b"\1")) == ["OK"]
    before.stream(1).hear()
    switches.stop("s")
    assert not path.exists()
    switches.start("s", DEVICE, path, {})
    after = Client(path)
    with pytest.raises(grpc.RpcError, match="No forwarding pipeline"):
        after.read(table_entry("stations"))
    before.close()
    after.close()


def test_switches_start_from_many_threads_and_leave_nothing(switches, folder):
    names = [f"s{number}%20?" for number in range(20)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: switches.start(name, 1, folder / name, {}), names))
    assert all((folder / name).is_socket() for name in names)
    assert switches.exit_status() is None
    switches.close()
    assert switches.exit_status() == 0
    assert [path.name for path in folder.iterdir()] == ["log"]


def test_a_switch_that_cannot_start_says_why(switches, folder):
    switches.start("first", 1, folder / "first", {})
    (folder / "file").write_text("keep me")
    for name, path, ports, cause in [
        ("first", "other", {}, "running already"),
        ("s", "first", {}, "is taken"),
        ("s", "file", {}, "is taken"),
        ("s", "absent/s", {}, "no folder"),
        ("s", "s" * 120, {}, "too long"),
        ("s", "s", {511: "eth9"}, "ports are 0 to 510"),
    ]:
        with pytest.raises(SwitchError, match=f"switch {name}: .*{cause}"):
            switches.start(name, 1, folder / path, ports)
    assert (folder / "file").read_text() == "keep me"
    with socket.socket(socket.AF_UNIX) as leftover:
        leftover.bind(str(folder / "s"))
    switches.start("s", 1, folder / "s", {})


def test_a_hung_and_then_a_dead_server_are_reported(folder):
    with SwitchProcess(folder / "log", deadline=0.1) as switches:
        os.kill(switches.pid, signal.SIGSTOP)
        with pytest.raises(SwitchError, match=r"no answer in 0.1 s"):
            switches.start("s", 1, folder / "s", {})
        os.kill(switches.pid, signal.SIGKILL)
        wait_until(lambda: switches.exit_status() == -signal.SIGKILL)
        with pytest.raises(SwitchError, match=r"ended with status -9.*log"):
            switches.start("s", 1, folder / "s", {})


@pytest.mark.slow
def test_a_server_that_was_late_once_answers_the_next_call(folder):
    with SwitchProcess(folder / "log", deadline=5) as switches:
        switches.start("s", 1, folder / "s", {})
        os.kill(switches.pid, signal.SIGSTOP)
        with pytest.raises(SwitchError, match="no answer"):
            switches.stop("other")
        os.kill(switches.pid, signal.SIGCONT)
        assert switches.counts("s") == {}


def test_the_handle_of_an_ended_server_leaves_its_successor_alone(switches, folder):
    switches.close()
    with SwitchProcess(folder / "log") as successor:
        successor.start("s", 1, folder / "s", {})
        with pytest.raises(SwitchError, match="ended with status 0"):
            switches.stop("s")
        switches.close()
        assert successor.counts("s") == {}
