"""A drill's actions undo only what they did."""

import pytest

from mrclab.drills import load_drill, run_drill
from mrclab.drills.run.injector import Injector
from mrclab.drills.run.recording import Recording
from mrclab.drills.spec import timeline
from mrclab.lab import BadInput, Lab
from support.drills import FABRIC, small_drill

LINK, SPINE = "p0l0-p0s0", "p0s0"


@pytest.fixture
def lab():
    with Lab.start(FABRIC, sim=True) as started:
        yield started


def item(do, at, lasts=None, **keys):
    target = {} if do == "repair" else {"target": LINK if do.startswith("link") else SPINE}
    return {"do": do, "at": f"{at}s"} | target | ({"lasts": f"{lasts}s"} if lasts else {}) | keys


def scenario_of(lab, items):
    return load_drill(small_drill(duration="10s", timeline=items), lab=lab).scenarios[0]


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ([item("link-loss", 1, 6, loss="10%"), item("link-down", 2, 1)], [(1, 7), (2, 3)]),
        ([item("link-down", 1, 2), item("link-down", 2, 3)], [(1, 3), (2, 5)]),
        ([item("link-down", 1, 3, repeat=2, every="1s")], [(1, 4), (2, 5)]),
        ([item("switch-hang", 1, 6), item("switch-reboot", 2, 1)], [(1, 7), (2, 3)]),
        ([item("switch-stop", 1), item("switch-reboot", 2, 1)], [(1, None), (2, 3)]),
        ([item("link-loss", 1, 6, loss="50%"), item("link-loss", 2, 1, loss="5%")],
         [(1, 7), (2, 3)]),
        ([item("link-loss", at, loss=loss) for at, loss in [(1, "50%"), (2, "5%"), (3, "0%")]],
         [(1, 2), (2, 3)]),
        ([item("link-down", 1, 4), item("link-up", 2), item("link-down", 3)], [(1, 2), (3, None)]),
        ([item("link-down", 1), item("switch-stop", 2), item("deny", 2), item("repair", 4)],
         [(1, 4), (2, 4)]),
    ],
)  # fmt: skip
def test_the_outages_are_those_that_the_timeline_foretells(lab, items, expected):
    scenario = scenario_of(lab, items)
    lab.sleep(16)
    recording = Recording(scenario, origin=lab.now)
    injector = Injector(lab, recording)
    for action in scenario.actions:
        lab.sleep_until(recording.origin + action.at)
        injector.act(action)
    injector.clean_up()
    assert [(outage.start, outage.end) for outage in injector.outages()] == expected
    assert timeline.faulty_spans(scenario.actions, scenario.fabric) == expected
    assert (lab.injected, lab.status().denied) == ([], [])


def test_what_was_done_before_the_traffic_began_at_0(lab):
    scenario = scenario_of(lab, [item("link-loss", 0, loss="30%", one_way=True)])
    injector = Injector(lab, Recording(scenario, origin=0.5))
    injector.act(scenario.actions[0])
    (outage,) = injector.outages()
    assert (outage.kind, outage.start, outage.end, outage.loss) == ("link-loss", 0, None, 0.3)
    assert outage.directions == {tuple(lab.fabric.link(LINK))}


def test_a_hang_is_refused_while_any_stop_lasts(lab):
    items = [item("switch-stop", 1, 5), item("switch-reboot", 2, 1), item("switch-hang", 4)]
    with pytest.raises(BadInput, match="to hang while it is off"):
        scenario_of(lab, items)


def test_what_others_did_before_or_meanwhile_stays(lab):
    theirs = [lab.link(LINK).loss("1%"), lab.switch("p1s0").stop()]
    lab.switch(SPINE).deny()

    def meddle(doing, share):
        if share > 0.2 and len(theirs) == 2:
            theirs.append(lab.link("p1l1-p1s1").down())

    items = [
        item("link-down", 0.1, 0.1),
        item("link-loss", 0.3, loss="0%"),
        item("link-up", 0.4),
        item("deny", 0.1, 0.1),
        item("switch-reboot", 0.1, 0.1, target="p1s0"),
        item("repair", 0.5),
        item("link-down", 0.6, target="p1l1-p1s1"),
    ]
    plan = load_drill(small_drill(duration="1s", timeline=items), lab=lab)
    result = run_drill(plan, lab=lab, progress=meddle)
    assert (set(lab.injected), lab.status().denied) == (set(theirs), [SPINE])
    assert any("loses 1% each way after `link-up`" in warning for warning in result.warnings)
