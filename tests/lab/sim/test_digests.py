"""The same frames cross the same links at the same times as when the digests were stored."""

import json

import pytest

from support.digests import RUNS, STORED, digest


@pytest.mark.parametrize("name", RUNS)
def test_a_simulated_run_matches_its_digest(name):
    assert digest(name) == json.loads(STORED.read_text())[name]
