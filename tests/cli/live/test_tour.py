"""Follows docs/tour.md, command by command."""

import re
from pathlib import Path

import pytest

from support.cli import mrclab, report

TOUR = Path(__file__).parents[3] / "docs/tour.md"


@pytest.mark.live
@pytest.mark.slow
@pytest.mark.needs("ping")
def test_the_tour(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = re.findall(r"^mrclab (.*)", TOUR.read_text(), re.M)
    outputs = {command: mrclab(command).stdout for command in commands}
    assert "p0l0-p0s1 forwards nothing" in outputs["health"]
    assert re.search(r"p0s1 .* assumed_bad", outputs["paths h0 h5"])
    assert " 0% packet loss" in outputs["exec h0 -- ping -c 2 h5"]
    assert report("list") == []
