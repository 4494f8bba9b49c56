"""The series of windows, round trips and queues, and a congestion control's own figures."""

import csv
import json
from statistics import fmean

import pytest

from mrclab.drills import Result, load_drill, run_drill
from mrclab.drills.run.gauges import Gauges
from mrclab.lab import Fabric, Lab
from mrclab.topo.sizing import Sizing
from support.drills import FABRIC, OUTAGE, TRANSFER, simulate, small_drill

INCAST = {"pattern": "incast"}
SCRIPT = "=<script>$x_{$\x01"


def with_control(folder, body):
    lines = "from mrclab.lab import CongestionControl", "class Mine(CongestionControl):", f" {body}"
    (folder / "mine.py").write_text("\n".join(lines))
    return FABRIC | {"transport": {"congestion_control": f"{folder}/mine.py:Mine"}}


def known(values):
    return [value for value in values if value is not None]


def test_a_fixed_window_and_its_round_trip_are_what_arithmetic_gives():
    fabric = FABRIC | {"link_delay": "50ms", "transport": {"congestion_control": "fixed"}}
    series = simulate(fabric=fabric).runs[0].series
    frame_time = 4238 * 8 / 2.5e6
    rtt = 4 * (frame_time + 154 * 8 / 2.5e6 + 2 * 0.05)
    assert list(series.windows) == list(series.rtts) == ["h0>h2"] and series.metrics == {}
    assert known(series.windows["h0>h2"]) == pytest.approx([1.5 * rtt * 5e6 / 8] * len(series.time))
    assert series.rtts["h0>h2"][0] is None
    assert rtt * 0.99 < series.rtts["h0>h2"][-1] < rtt + 2 * frame_time


def test_in_an_incast_the_windows_fall_and_the_last_hop_is_deepest():
    check = {"check": "queue-depth", "max": "1MiB", "since": "1 frames"}
    result = simulate(traffic=[INCAST], checks=[check])
    series = result.runs[0].series
    assert (list(series.windows), series.flow_count) == (["h0>h3", "h1>h3", "h2>h3"], 3)
    assert sum(line[-1] for line in series.windows.values()) < 0.7 * 3 * series.windows["h0>h3"][0]
    assert set(list(series.queues)[:2]) == {"p0l1>h3", "p1l1>h3"}
    assert max(map(max, series.queues.values())) == result.checks[-1].value
    delay = fmean(series.metrics["average_delay_seconds"]["h2>h3"][-20:])
    assert 0 < delay < Sizing.of(Fabric(link_rate=2.5e6)).queue_time


def test_the_baseline_has_a_window_for_each_qp():
    series = simulate(fabric=FABRIC | {"transport": {"kind": "roce", "qps": 3}}).runs[0].series
    assert list(series.windows) == list(series.rtts) == [f"h0>h2 qp{n}" for n in (1, 2, 3)]


def test_a_window_is_shown_only_while_it_is_in_use():
    late = {"pattern": "pairs", "hosts": "h1 h3", "start": "100 frames", "size": "400KiB"}
    series = simulate(traffic=[TRANSFER, late]).runs[0].series
    used = [at for at, v in zip(series.time, series.windows["h1>h3"], strict=True) if v]
    assert 100 <= used[0] / 0.0135616 < 105 and 150 < used[-1] / 0.0135616 < 190


def test_a_large_run_shows_some_flows_of_every_job_and_says_so(tmp_path):
    fabric = FABRIC | {"leaves": 4, "hosts_per_leaf": 6, "planes": 1}
    traffic = [{"pattern": "ring"}, TRANSFER | {"hosts": "h9 h2"}]
    series = simulate(tmp_path, fabric=fabric, traffic=traffic, duration="30 frames").runs[0].series
    assert (len(series.windows), series.flow_count, len(series.queues)) == (16, 25, 8)
    assert {"h0>h1", "h23>h0", "h9>h2"} <= set(series.windows)
    page = (tmp_path / "report.html").read_text()
    assert "16 of 25 flows" in page and f"the 8 deepest of {series.queue_count}" in page


def test_a_controls_own_figures_are_recorded_and_their_names_stay_text(tmp_path):
    body = f"def metrics(self): return {{{SCRIPT!r}: -3, 'half_bytes': self.window / 2}}"
    result = simulate(tmp_path / "out", fabric=with_control(tmp_path, body), duration="60 frames")
    series = Result.read(tmp_path / "out/results.json").runs[0].series
    assert result.warnings == [] and set(series.metrics[SCRIPT]["h0>h2"]) == {-3}
    assert series.metrics["half_bytes"]["h0>h2"][5] == pytest.approx(series.windows["h0>h2"][5] / 2)
    assert "<script" not in (tmp_path / "out/report.html").read_text()
    with (tmp_path / "out/series.csv").open(newline="") as table:
        kinds = {row["series"] for row in csv.DictReader(table)}
    assert {"window_bytes", "rtt_s", "queue_bytes", f"metric:{SCRIPT}"} <= kinds


@pytest.mark.parametrize(
    ("returned", "words", "kept"),
    [
        ("1 / 0", "raised ZeroDivisionError", 0),
        ("[1, 2]", "must return a mapping", 0),
        ("{'a': float('nan'), 'b': 1}", "gave nan for 'a'", 1),
        ("{'a': 10**400, 'b': 1e308}", "not a finite number", 1),
        ("{'a': '7'}", "gave '7' for 'a'", 0),
        ("{5: 1}", "gave the name 5", 0),
        ("{str(n): n for n in range(99)}", "more than 8 figures", 8),
    ],
)
def test_bad_figures_get_a_warning_and_are_left_out(tmp_path, returned, words, kept):
    fabric = with_control(tmp_path, f"def metrics(self): return {returned}")
    result = simulate(fabric=fabric, duration="60 frames")
    (warning,) = result.warnings
    assert result.passed and warning.startswith("Mine.metrics() ") and words in warning
    assert len(json.loads(result.as_json())["runs"][0]["series"]["metrics"]) == kept


def test_an_older_control_may_have_no_limit_and_data_named_metrics(tmp_path):
    body = "def __init__(self, pipe): self.window, self.metrics = float('inf'), []"
    result = simulate(tmp_path / "out", fabric=with_control(tmp_path, body), duration="60 frames")
    assert (result.passed, result.warnings, result.runs[0].series.windows) == (True, [], {})


def test_reading_the_gauges_changes_no_frame(monkeypatch):
    def frames():
        checks = [{"check": "queue-depth", "max": "1MiB"}]
        with Lab.start(FABRIC, sim=True) as lab:
            tap = lab._backend.tap(list(lab.fabric.links()))
            drill = small_drill(traffic=[INCAST], timeline=[OUTAGE], checks=checks)
            run_drill(load_drill(drill, lab=lab), lab=lab)
            return tap.read()

    watched = frames()
    nothing = Lab.start(FABRIC, sim=True).count_depths()
    monkeypatch.setattr(Gauges, "_read_windows", lambda self: {})
    monkeypatch.setattr(Lab, "count_depths", lambda self, switches: nothing)
    assert len(watched) > 1000 and frames() == watched
