"""The P4 program, on both switches and against BMv2's recorded outputs."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from mrclab.common.errors import BadInput
from mrclab.controller.entries import DROP_REASONS, MICROSECOND, Boot, switch_entries
from mrclab.lab import programs
from mrclab.p4 import program
from mrclab.softswitch import Pipeline
from mrclab.topo import names
from mrclab.topo.fabric import Fabric
from support import recording

TESTS = Path(__file__).parents[1]
RECORDED = json.loads((TESTS / "data/bmv2-outputs.json").read_text())
INPUTS = recording.inputs()


def output(name):
    ((port, frame),) = RECORDED["outputs"][name]
    return port, bytes.fromhex(frame)


def pipeline(entries):
    switch = Pipeline(programs.translate(Fabric()))
    programs.insert(switch, entries)
    return switch


def test_the_compiled_program_is_of_these_sources_and_names_no_path():
    compiled = json.loads(program.read_program().bmv2_json)
    assert compiled["program"] == "switch.p4"
    assert b'"filename" : "/' not in program.read_program().bmv2_json


def test_a_changed_source_is_noticed(tmp_path):
    program.copy_program(tmp_path / "copy")
    assert program.read_program(tmp_path / "copy") == program.read_program()
    with (tmp_path / "copy/trim.p4").open("a") as source:
        source.write("// changed\n")
    with pytest.raises(BadInput, match="changed after it was compiled"):
        program.read_program(tmp_path / "copy")


def test_a_damaged_program_is_refused(tmp_path):
    program.copy_program(tmp_path)
    os.truncate(tmp_path / "compiled/switch.json", 5000)
    with pytest.raises(BadInput, match=r"switch.json is damaged; run `mrclab compile"):
        program.read_program(tmp_path)


@pytest.mark.needs("p4c-bm2-ss")
def test_a_compile_error_is_shown_and_changes_nothing(tmp_path):
    program.copy_program(tmp_path)
    (tmp_path / "trim.p4").write_text("control Trim( {")
    with pytest.raises(BadInput, match=r"trim\.p4\(1\)"):
        program.compile_program(tmp_path)
    assert (tmp_path / "compiled/switch.json").read_bytes() == program.read_program().bmv2_json


def test_the_translated_program_gives_bmv2s_bytes_and_counts():
    switch = pipeline(recording.ENTRIES)
    outputs = {
        name: [[port, sent.hex()] for port, sent in switch.process(frame, 1, now=1000)]
        for name, frame in INPUTS.items()
    }
    counters = {
        name: {str(index): cell[0] for index, cell in switch.counter(name).items()}
        for name in recording.COUNTERS
    }
    assert {"outputs": outputs, "counters": counters} == RECORDED


@pytest.mark.live
@pytest.mark.parametrize(
    "kind", ["embedded", pytest.param("bmv2", marks=pytest.mark.needs("simple_switch_grpc"))]
)
def test_a_live_switch_gives_the_recorded_bytes_and_counts(kind):
    command = [sys.executable, "-m", "support.recording", kind]
    run = subprocess.run(command, cwd=TESTS, stdout=subprocess.PIPE, check=True)
    assert json.loads(run.stdout) == RECORDED


def test_the_record_covers_every_reason_for_a_drop():
    drops = {DROP_REASONS[int(at)]: n for at, n in RECORDED["counters"]["dropped"].items()}
    assert drops == {
        "not_ipv6": 2, "not_my_segment": 2, "hop_limit": 2, "no_route": 1, "queue_full": 1,
        "control_full": 3,
    }  # fmt: skip


def test_forwarding_shifts_the_address_and_lowers_the_hop_limit():
    port, frame = output("six uSIDs")
    assert (port, frame[21]) == (3, 63)
    assert names.address_text(frame[38:54]) == "fc00:0:800:401:c00:1234:5678:0"
    assert frame[54:] == INPUTS["six uSIDs"][54:]
    assert output("back out of the same port")[0] == 1


def test_only_ecn_capable_data_is_marked_and_never_on_the_last_hop():
    marked = [
        name
        for name, out in RECORDED["outputs"].items()
        if out and output(name)[1][15] & 0x30 == 0x30
    ]
    assert marked == ["marked", "too short to trim"]


@pytest.mark.parametrize(
    ("name", "dscp"), [("trimmed", 11), ("resent and trimmed", 11), ("last hop 4", 21)]
)
def test_a_trim_keeps_142_bytes_and_changes_only_the_outer_dscp_and_length(name, dscp):
    frame = output(name)[1]
    assert (len(frame), frame[54:]) == (142, INPUTS[name][54:142])
    assert int.from_bytes(frame[14:16], "big") == 6 << 12 | dscp << 6 | 2 << 4
    assert int.from_bytes(frame[18:20], "big") == 88


@pytest.mark.parametrize(("name", "dscp"), [("too short to trim", 1), ("trimmed before", 11)])
def test_a_short_frame_passes_a_full_queue_uncut(name, dscp):
    frame = output(name)[1]
    assert (len(frame), (frame[14] & 0xF) << 2 | frame[15] >> 6) == (142, dscp)


@pytest.mark.parametrize("start", [0, 2**32 - 5000, 2**47])
def test_the_queue_drains_at_the_links_rate_whatever_the_clock_reads(start):
    switch = pipeline(switch_entries(Boot(recording.FABRIC, recording.LEAF, MICROSECOND)))
    frame = INPUTS["forwarded"]
    frame_time = len(frame) * 8 / 10

    def lengths(gap, begin):
        return [len(switch.process(frame, 1, round(begin + n * gap))[0][1]) for n in range(200)]

    assert set(lengths(frame_time, start)) == {len(frame)}
    assert sum(lengths(frame_time / 2, start + 10**6)) == pytest.approx(104 * len(frame), rel=0.02)
    assert lengths(frame_time, start)[0] == len(frame), "the clock was set back"


@pytest.mark.parametrize(
    ("queued", "chance"), [(2, 0), (4, 2 / 9), (6, 1 / 2), (9, 11 / 12), (10, 1)]
)
def test_the_chance_of_a_mark_rises_evenly_between_the_thresholds(queued, chance):
    fabric = Fabric(planes=1, mtu=256)
    switch = pipeline(switch_entries(Boot(fabric, recording.LEAF, MICROSECOND)))
    marks = 0
    for burst in range(2000):
        for _ in range(queued + 1):
            ((_, frame),) = switch.process(INPUTS["forwarded"], 1, burst * 10**6)
        marks += frame[15] & 0x30 == 0x30
    assert marks / 2000 == pytest.approx(chance, abs=0.04)


def test_nothing_depends_on_bmv2s_own_queues_which_differ_between_its_versions():
    compiled = json.loads(program.read_program().bmv2_json)
    logic = json.dumps([compiled["actions"], compiled["pipelines"]])
    used = set(re.findall(r'"standard_metadata", "(\w+)"', logic))
    assert used == {"ingress_port", "egress_spec", "packet_length", "ingress_global_timestamp"}
