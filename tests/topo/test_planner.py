import json
import subprocess
import sys
from itertools import pairwise
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrclab.common.errors import BadInput
from mrclab.topo.drawing import FAULT_COLOUR, fabric_svg
from mrclab.topo.load import load_fabric
from mrclab.topo.planner import plan_fabric

SVG = "{http://www.w3.org/2000/svg}"


def plan(folder, *arguments):
    command = [sys.executable, "-m", "mrclab.cli", "plan", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_largest_fabric_of_radix_512(tmp_path):
    found = json.loads(plan(tmp_path, "--radix", "512", "--planes", "8", "--json").stdout)
    assert (found["hosts"], found["switches"], found["paths"]) == (131_072, 6_144, 2_048)
    assert (found["lost_with_host_link"], found["lost_with_uplink"]) == (1 / 8, 1 / 256)
    single = found["single_plane"]
    assert (single["radix"], single["port_speed"], single["tiers"]) == (64, 800e9, 4)


def test_a_single_plane_is_the_textbook_fat_tree():
    k = 64
    single = plan_fabric(radix=512, hosts=k**3 // 4).single_plane
    assert (single.tiers, single.switches, single.paths) == (3, 5 * k**2 // 4, k**2 // 4)
    assert single.links == 3 * k**3 // 4


def test_chips_with_two_fast_ports_make_no_single_plane():
    assert plan_fabric(radix=16, planes=8).single_plane is None


@given(hosts=st.integers(2, 150), planes=st.integers(1, 4))
def test_the_figures_are_those_of_the_fabric(hosts, planes):
    result = plan_fabric(hosts=hosts, planes=planes)
    fabric, design = result.fabric, result.design
    assert hosts <= design.hosts < hosts + fabric.hosts_per_leaf
    assert design.links == len(list(fabric.links()))
    assert design.switches == len(list(fabric.switches()))
    assert design.paths == len(fabric.routes(0, design.hosts - 1))
    assert max(len(fabric.neighbours(switch)) for switch in fabric.switches()) <= design.radix


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"radix": 7}, "even"),
        ({"radix": 2048}, "to 1024"),
        ({"radix": 8, "planes": 0}, "from 1 to 16"),
        ({"hosts": 0}, "from 2"),
        ({"hosts": 10**7}, "524,288"),
        ({"radix": 8, "hosts": 33}, "radix of 16"),
        ({}, "give a radix"),
    ],
)
def test_what_cannot_be_planned_is_refused(arguments, says):
    with pytest.raises(BadInput, match=says):
        plan_fabric(**arguments)


def test_it_writes_a_file_that_loads_and_keeps_one_that_exists(tmp_path):
    arguments = "--hosts", "8", "--speed", "5Mbit", "-o", "f.yaml", "--svg", "f.svg"
    assert "Paths" in plan(tmp_path, *arguments).stdout
    fabric = load_fabric(tmp_path / "f.yaml")
    assert fabric == plan_fabric(hosts=8, speed=5e6).fabric
    assert (tmp_path / "f.svg").read_text() == fabric_svg(fabric)
    assert plan(tmp_path, "--hosts", "4", "-o", "f.yaml").returncode == 2
    assert load_fabric(tmp_path / "f.yaml") == fabric


def test_a_fabric_too_large_to_draw_leaves_no_file(tmp_path):
    run = plan(tmp_path, "--radix", "512", "-o", "f.yaml", "--svg", "f.svg")
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert "too many to draw" in run.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("preset", ["tiny", "small", "wide"])
def test_a_picture_has_every_node_and_built_link_and_the_faults_in_red(preset):
    fabric = load_fabric(preset, {"missing_links": ["p0l0-p0s0"]})
    picture = ElementTree.fromstring(
        fabric_svg(fabric, [fabric.link("h0-p1l0"), fabric.node("p1s1")])
    )
    strokes = {path[0].text: path.get("stroke") for path in picture.iter(f"{SVG}path")}
    assert strokes.keys() == set(map(str, fabric.links()))
    assert [link for link in strokes if strokes[link] == FAULT_COLOUR] == ["h0-p1l0"]
    boxes = {b.text: a for a, b in pairwise(picture) if b.tag == f"{SVG}text"}
    assert boxes.keys() >= set(map(str, [*fabric.hosts(), *fabric.switches()]))
    assert [name for name in boxes if boxes[name].get("fill") == FAULT_COLOUR] == ["p1s1"]
    for box in boxes.values():
        assert 0 <= float(box.get("x")) <= float(picture.get("width")) - float(box.get("width"))
