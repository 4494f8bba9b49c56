"""A job's data keeps to the EVs that it names."""

import pytest

from mrclab.lab import BadInput, JobSpec, Lab
from support.drills import TRANSFER, simulate

PAIR = ((0, 2),)


@pytest.fixture
def lab():
    with Lab.start("small", {"transport.active_paths": 4}, sim=True) as started:
        yield started


def evs(lab, *positions):
    paths = lab.host("h0").paths("h2")
    return tuple(paths[position].ev for position in positions)


def sent(lab, source="h0", destination="h2"):
    return {path.ev: path.packets for path in lab.host(source).paths(destination) if path.packets}


@pytest.mark.parametrize("positions", [(5,), (0, 1), (2, 7, 13)])
def test_only_its_evs_carry_its_data_backups_too_and_only_while_it_lasts(lab, positions):
    pinned = evs(lab, *positions)
    with lab.start_job(JobSpec("stream", PAIR, 2**20, evs=pinned)) as job:
        assert job.wait().verified
    before = sent(lab)
    assert before.keys() == set(pinned) and sum(before.values()) == 256
    assert lab.write("h0", "h2", size="1MiB").verified
    planes = {path.plane for path in lab.host("h0").paths("h2") if path.active}
    assert len(planes) == 4 and sent(lab).keys() - before.keys()


def test_it_stays_on_an_ev_that_fails_and_goes_on_after_the_repair(lab):
    with lab.start_job(JobSpec("stream", PAIR, 2**19, evs=evs(lab, 0))) as job:
        with lab.link("p0l0", "p0s0").down():
            lab.sleep("30 rtt")
            assert job.status().placed == 0
        assert job.wait().verified
    assert tuple(sent(lab)) == evs(lab, 0)


def test_traffic_the_other_way_is_not_held_up_by_the_pinned_ev(lab):
    with lab.start_job(JobSpec("stream", PAIR, evs=evs(lab, 0))):
        lab.switch("p0s0").hang()
        assert lab.write("h2", "h0", size="1MiB").verified
    assert len(sent(lab, "h2", "h0")) >= 4


def test_jobs_between_the_same_hosts_must_agree(lab):
    pinned = JobSpec("stream", PAIR, evs=evs(lab, 0))
    with lab.start_job(pinned, name="first"):
        for other in None, evs(lab, 1):
            with pytest.raises(BadInput, match="the job first also sends from h0 to h2"):
                lab.start_job(JobSpec("stream", PAIR, evs=other))
        lab.start_job(pinned).close()
        lab.sleep("10 rtt")
    assert tuple(sent(lab)) == evs(lab, 0)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"traffic": [TRANSFER | {"evs": "p0"}]}, "evs: none of the job's EVs leads from h0 to h2"),
        ({"traffic": [TRANSFER | {"evs": "p0s0 p1"}]}, "no flow of the job can take the EV"),
        ({"traffic": [TRANSFER | {"evs": "p0s9"}]}, "is no EV"),
        ({"traffic": [TRANSFER | {"evs": "p0s0"}, TRANSFER | {"name": "b"}]}, "on other EVs"),
        (
            {"traffic": [TRANSFER | {"evs": "p0s0"}], "fabric": {"transport": {"kind": "roce"}}},
            "only MRC can be pinned",
        ),
    ],
)
def test_a_drill_is_refused_before_it_runs(keys, words):
    with pytest.raises(BadInput, match=words):
        simulate(**keys)


@pytest.mark.parametrize("given", [(), "p0s0", 7, (-1,)])
def test_senseless_evs_are_refused(lab, given):
    with pytest.raises(BadInput, match=r"(?i)evs"):
        lab.start_job(JobSpec("stream", PAIR, evs=given))
