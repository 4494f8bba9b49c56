"""What was stored with release 0.2.0 still opens, whole, and runs."""

import dataclasses
import json
import shutil
from pathlib import Path

import pytest

from mrclab.drills import Result, load_drill, run_drill
from mrclab.drills.report.pages import render_report
from mrclab.lab import JobSpec, Lab
from support.cli import report
from support.surface import key_paths

STORED = Path(__file__).parent / "release-0.2.0"


def stored_results():
    return json.loads((STORED / "results.json").read_text())


def holds(whole, part):
    """Whether all of `part` is in `whole`, which may have further keys."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], part[key]) for key in part)
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_the_drill_file_runs_with_the_same_settings_and_checks():
    def asked(result):
        return [(check.name, check.run, check.min, check.max) for check in result.checks]

    result = run_drill(load_drill(STORED / "drill.yaml", sim=True))
    assert holds(result.settings, stored_results()["settings"])
    assert asked(result) == asked(Result.read(STORED / "results.json"))
    assert all(job.verified and job.bytes for job in result.runs[0].jobs)
    assert set(key_paths("", stored_results())) <= set(key_paths("", json.loads(result.as_json())))


def test_the_results_open_whole_and_make_a_report():
    result = Result.read(STORED / "results.json")
    assert holds(dataclasses.asdict(result), stored_results())
    assert result.headline == "1 of 19 checks failed"
    assert "traffic had not come back to p0l0-p0s0" in render_report(result)


def test_the_settings_in_the_results_are_a_drill_that_loads():
    settings = stored_results()["settings"]
    assert holds(load_drill(settings, sim=True).settings, settings)


def test_the_half_finished_sweep_is_done_again_by_this_code_and_loses_nothing(tmp_path):
    folder = shutil.copytree(STORED / "sweep", tmp_path / "sweep")
    drill = STORED / "sweep-drill.yaml"
    line = "sweep --sim --vary planes=2,3 --seeds 2 --processes 1"
    sweep = report(line, drill, "--out", folder)
    assert (sweep["reused"], sweep["rerun"]) == (0, {"mrclab's code changed": 2})
    assert [len(row["points"]) for row in sweep["rows"]] == [2, 2]
    again = report(line, drill, "--out", folder)
    assert (again["reused"], again["rerun"], again["rows"]) == (4, {}, sweep["rows"])
    for point in STORED.glob("sweep/points/*.json"):
        assert (folder / "points" / point.name).read_bytes() == point.read_bytes()


def test_the_path_policy_steers():
    overrides = {"transport.path_policy": f"{STORED}/algorithms.py:FewestPackets"}
    with Lab.start("small", overrides, sim=True) as lab:
        assert lab.write("h0", "h5", size="1MiB").verified
        assert {path.spine for path in lab.host("h0").paths("h5") if path.packets} == {1, 2, 3}


def test_the_congestion_control_sets_the_window():
    overrides = {"transport.congestion_control": f"{STORED}/algorithms.py:OnePacket"}
    with Lab.start("tiny", overrides, sim=True) as lab:
        transfer = lab.write("h0", "h1", size=200 * 4096)
        # One packet at a time, over four links; only the first window is larger.
        assert transfer.verified and transfer.seconds > 170 * 4 * lab.sizing.frame_time


def test_the_fabric_file_keeps_every_key():
    fabric = Lab.start(STORED / "fabric.yaml", sim=True).fabric
    stored = json.loads((STORED / "fabric.json").read_text().replace("FOLDER", str(STORED)))
    assert holds(json.loads(json.dumps(dataclasses.asdict(fabric))), stored)


@pytest.mark.parametrize(
    "where",
    [
        "sim",
        pytest.param("embedded", marks=pytest.mark.live),
        pytest.param("bmv2", marks=[pytest.mark.live, pytest.mark.needs("simple_switch_grpc")]),
    ],
)
def test_the_compiled_program_runs_with_the_entries_of_its_hook(where):
    place = {"sim": True} if where == "sim" else {"switch": where}
    stock = {"transport.congestion_control": "nscc"}
    with Lab.start(STORED / "fabric.yaml", stock, **place) as lab:
        incast = JobSpec("stream", ((2, 0), (3, 0), (4, 0)), size=100_000)
        assert lab.start_job(incast).wait().verified
        tables = lab.switch("p0l0").tables()
    assert {"dscp": 46} in [held.entry.match for held in tables.entries]
    # The stock program never marks on the last hop.
    assert next(port.marked for port in tables.ports if port.towards == "h0") > 0
