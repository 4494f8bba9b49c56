"""The check `ev-use`."""

import pytest

from mrclab.lab import BadInput
from support.drills import TRANSFER, simulate

LOCAL = {"name": "local", "pattern": "pairs", "hosts": ["h1", "h0"]}


def use(evs, **keys):
    return {"check": "ev-use", "evs": evs, "min": "0%"} | keys


def test_four_equal_paths_have_a_quarter_each_and_a_job_counts_alone():
    checks = [use(evs, job="transfer") for evs in ("p0s1", "p*s1", "p0s0 p1s*")]
    checks += [use("p0", job="local"), use("p*")]
    result = simulate(traffic=[TRANSFER, LOCAL], checks=checks)
    shares = [check.value for check in result.checks[1:]]
    assert shares == pytest.approx([0.25, 0.5, 0.75, 0.5, 0.5], abs=0.02)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"evs": "p0"}, "no path with such an EV"),
        ({"evs": "p0s0", "since": "300 frames"}, "no data"),
    ],
)
def test_it_fails_with_nothing_to_measure(keys, words):
    later = {"do": "deny", "target": "p0s1", "at": "400 frames"}
    result = simulate(traffic=[TRANSFER | {"size": "1MiB"}], timeline=[later], checks=[use(**keys)])
    assert not result.passed and words in result.checks[-1].measured


def test_an_unknown_ev_is_refused():
    with pytest.raises(BadInput, match="evs: 'p2s0' is no EV"):
        simulate(checks=[use("p2s0")])
