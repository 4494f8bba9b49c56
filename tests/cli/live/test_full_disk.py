"""A disk that fills: a small tmpfs, in a mount namespace of the test's own."""

import subprocess

import pytest

from support.cli import COMMAND

pytestmark = [pytest.mark.live, pytest.mark.needs("unshare")]

FILL = "cat /dev/zero >filler 2>/dev/null || true"
USE_UP_INODES = "touch filler; mount -o remount,nr_inodes=2 ."


def on_a_small_disk(folder, script):
    """Runs in the disk. `refused COMMAND` prints its status and what it left, on a line."""
    (folder / "disk").mkdir()
    prelude = f"""
        mount -t tmpfs -o size=96k none disk; cd disk
        m={COMMAND[0]}
        refused() {{ status=0; $m "$@" >/dev/null || status=$?; echo $status $(ls -A); }}
    """
    command = ["unshare", "--map-root-user", "--mount", "sh", "-ec", prelude + script]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0 and "Traceback" not in run.stderr, run.stderr
    errors = [line for line in run.stderr.splitlines() if line.startswith("mrclab: ")]
    return run.stdout.splitlines(), errors


@pytest.mark.parametrize(
    "line",
    [
        "new drill mine",
        "new p4 mine",
        "plan --radix 8 --planes 2 -o mine.yaml",
        "plan --radix 4 --planes 2 --svg mine.svg",
        "dissector export mine",
        pytest.param("drill cold-start --sim", marks=pytest.mark.slow),
        pytest.param("drill cold-start --sim --capture", marks=pytest.mark.slow),
        pytest.param("sweep cold-start --sim --seeds 1", marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize("fill", [FILL, USE_UP_INODES], ids=["blocks", "inodes"])
def test_a_command_that_writes_files_says_so_and_leaves_none(tmp_path, line, fill):
    output, (error,) = on_a_small_disk(tmp_path, f"{fill}\nrefused {line}")
    assert output == ["3 filler"]
    assert "No space left on device; make room" in error


@pytest.mark.slow
def test_a_transfer_and_a_capture_that_outgrow_the_disk_keep_the_old_file(tmp_path):
    (tmp_path / "in").write_bytes(bytes(500_000))
    script = """
        trap '$m down >/dev/null' EXIT
        $m up tiny --switch embedded >/dev/null
        echo old >out
        refused write h0 h1 --file ../in --to out
        $m traffic start ring >/dev/null
        refused capture h0 -w out
        cat out
    """
    output, errors = on_a_small_disk(tmp_path, script)
    assert output == ["3 out", "3 out", "old"]
    assert ["No space left on device" in error for error in errors] == [True, True]


@pytest.mark.slow
def test_a_lab_outlives_the_filling_of_its_own_folder_and_no_other_starts_there(tmp_path):
    script = f"""
        export MRCLAB_HOME=/mnt/labs; mount --bind . /mnt
        trap '$m down >/dev/null' EXIT
        $m up tiny --switch embedded >/dev/null
        {FILL}
        $m switch reboot p0s0 --downtime 0s
        $m write h0 h1 --size 100kB | grep -o verified
        refused up tiny --switch embedded --lab second
        $m down
        ls -A labs
    """
    output, (error,) = on_a_small_disk(tmp_path, script)
    assert output == [
        "p0s0 has rebooted, and forwards again.",
        "verified",
        "3 filler labs",
        "The lab default is down.",
    ]
    assert "No space left on device" in error
