"""Programs take a lab's hosts for different machines, and two commands on one host for one."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from mrclab.lab import Lab
from support.cli import COMMAND

pytestmark = pytest.mark.live

MPI = Path(__file__).parents[3] / "examples/mpi"
AS_USER = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
IDENTITY = """
    hostname; hostid; readlink /proc/self/ns/ipc; stat -c %d /dev/shm
    cat /proc/sys/kernel/random/boot_id
    for file in /etc/hostname /etc/machine-id; do [ ! -e $file ] || cat $file; done
"""


@pytest.fixture(scope="module")
def lab():
    keys = {"hosts_per_leaf": 2}
    with Lab.start("tiny", keys, switch="embedded", name=f"machines-{os.getpid()}") as running:
        yield running


def sh(lab, node, script):
    return subprocess.check_output(lab.command(node, ["sh", "-ec", script]), text=True)


@pytest.mark.thorough
def test_each_node_has_an_identity_of_its_own_and_keeps_it(lab):
    machine = subprocess.check_output(["sh", "-ec", IDENTITY], text=True)
    h0, h1, again = (sh(lab, node, IDENTITY) for node in ("h0", "h1", "h0"))
    assert h0 == again == sh(lab, "h1", f"{COMMAND[0]} exec h0 -- sh -ec '{IDENTITY}'")
    for values in zip(*(each.split() for each in (machine, h0, h1)), strict=True):
        assert len(set(values)) == 3


def test_shared_memory_is_shared_on_one_host_only(lab):
    name = f"/dev/shm/mrclab-test-{os.getpid()}"
    sh(lab, "h2", f"echo kept > {name}; ipcmk --shmem 12345")
    look = f"cat {name} || true; ipcs -m | grep -c 12345 || true"
    assert sh(lab, "h2", look).split() == ["kept", "1"]
    assert sh(lab, "h3", look).split() == ["0"]
    assert not os.path.exists(name)


@pytest.mark.thorough
@pytest.mark.needs("unshare")
def test_so_it_is_without_root_at_the_prompt_and_with_the_labs_home_in_shared_memory():
    script = f"""
        m={COMMAND[0]}
        trap '$m down' EXIT
        $m up tiny --switch embedded
        $m exec h0 -- sh -c 'echo of-$(hostname) > /dev/shm/note'
        $m exec h0 -- $m exec h1 -- sh -c 'echo of-$(hostname) > /dev/shm/note'
        printf 'h1 cat /dev/shm/note\\nh0 cat /dev/shm/note\\n' | $m shell
    """
    with tempfile.TemporaryDirectory(dir="/dev/shm") as home:
        environment = os.environ | {"MRCLAB_HOME": home}
        said = subprocess.check_output(
            [*AS_USER, "sh", "-ec", script], env=environment, text=True, stderr=subprocess.STDOUT
        )
    assert re.findall(r"of-h\d", said) == ["of-h1", "of-h0"]


@pytest.fixture(scope="module")
def allreduce(lab, tmp_path_factory):
    program = tmp_path_factory.mktemp("mpi") / "allreduce"
    subprocess.run(["mpicc.mpich", "-o", program, MPI / "allreduce.c"], check=True)
    path = f"{Path(COMMAND[0]).parent}:{os.environ['PATH']}"

    def placed():
        return [each.counters.payload_received for each in lab.stats().values()]

    def run(hosts):
        """What the ranks say, and the bytes that the fabric has brought each host."""
        before = placed()
        said = subprocess.check_output(
            [MPI / "mpiexec", "-hosts", hosts, program],
            env=os.environ | {"MRCLAB_LAB": lab.name, "PATH": path},
            text=True,
        )
        ranks = sorted(re.findall(r"one of (\d) on (h\d): summed 262144 bytes .* 0 wrong", said))
        return ranks, [now - earlier for now, earlier in zip(placed(), before, strict=True)]

    return run


@pytest.mark.needs("mpiexec.mpich", "mpicc.mpich")
def test_the_data_of_an_mpi_job_crosses_the_fabric(allreduce):
    ranks, placed = allreduce("h0,h1,h2,h3")
    assert ranks == [("1", f"h{number}") for number in range(4)]
    # No algorithm moves less than 2 (n - 1) vectors in all, or brings a rank less than one.
    assert min(placed) >= 262144 and sum(placed) >= 2 * 3 * 262144


@pytest.mark.slow
@pytest.mark.needs("mpiexec.mpich", "mpicc.mpich")
def test_ranks_on_one_host_keep_their_data_off_the_fabric(allreduce):
    ranks, placed = allreduce("h1:2")
    assert ranks == [("2", "h1")] * 2
    assert sum(placed) < 262144
