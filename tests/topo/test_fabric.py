"""Fabric files, names, addresses and paths."""

import tracemalloc

import pytest

from mrclab.common import units, yaml_tree
from mrclab.common.errors import BadInput
from mrclab.common.files import whole_file
from mrclab.topo import names
from mrclab.topo.fabric import Fabric, Route
from mrclab.topo.load import load_fabric
from mrclab.topo.mininet_topo import FabricTopo
from mrclab.topo.sizing import Sizing

PLAIN = "planes: 2\nlink_rate: 5Mbit\nqueue:\n  trimming: false\nmissing_links: [p0l0-p0s1]\n"


def read(tmp_path, content):
    file = tmp_path / "f.yaml"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_fabric(file)


def test_addresses_follow_the_contract():
    small = load_fabric("small")
    address = lambda *route: names.address_text(small.address(Route(*route)))  # noqa: E731
    assert address(0, 5, 3, 1) == "fc00:0:3400:3801:3402:3c01::"
    assert address(0, 1, 2, None) == "fc00:0:2400:2c01::"
    assert address(3, 3, 0, 2) == "fc00:0:401:802:401:c01::"
    assert names.address_text(names.host_address(5)) == "fd00::6"


@pytest.mark.parametrize(
    ("preset", "hosts", "switches", "paths"),
    [("tiny", 2, 8, 4), ("small", 8, 32, 16), ("wide", 4, 272, 256), ("131k", 131_072, 6144, 2048)],
)
def test_presets(preset, hosts, switches, paths):
    fabric = load_fabric(preset)
    assert (fabric.host_count, fabric.switch_count) == (hosts, switches)
    assert len({fabric.address(route) for route in fabric.routes(0, hosts - 1)}) == paths


def test_the_largest_fabric_holds_no_table_of_its_hosts():
    load_fabric("tiny")
    tracemalloc.start()
    fabric = load_fabric("131k")
    address = fabric.address(Route(131_071, 0, 7, 255))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert names.address_text(address) == "fc00:0:75ff:78ff:7400:7c00::"
    assert peak < 100_000


def test_rates_go_by_link_then_tier_and_missing_links_take_their_paths_with_them():
    fabric = load_fabric(
        {
            "link_rate": "8Mbit",
            "spine_rate": "4Mbit",
            "link_rates": {"p0s1-p0l0": "1Mbit"},
            "missing_links": ["p1l0-p1s0", "h5-p2l2"],
        }
    )
    rates = [fabric.rate(*fabric.link(name)) for name in ("h0-p0l0", "p0l0-p0s0", "p0l0-p0s1")]
    assert rates == [8e6, 4e6, 1e6]
    assert len(fabric.routes(0, 5)) == 16 - 1 - 4
    assert list(fabric.port_rates(5)) == [0, 1, 3]
    assert len(list(fabric.links())) == 96 - 2


def test_the_mininet_topology_has_our_names_and_ports():
    topo = FabricTopo(load_fabric("small"))
    assert (len(topo.hosts()), len(topo.switches()), len(topo.links())) == (8, 32, 96)
    assert topo.port("h5", "p3l2") == (3, 2)
    assert topo.linkInfo("p1l0", "p1s2")["intfName1"] == "p1l0-p1s2"


def test_the_interface_names_of_the_largest_live_fabrics_fit_the_kernel():
    for shape in (
        {"planes": 16, "leaves": 32, "spines": 32},
        {"planes": 1, "leaves": 256, "spines": 101},
    ):
        links = list(load_fabric(shape | {"hosts_per_leaf": 1}).links())
        assert len(set(map(str, links))) == len(links)
        assert max(len(str(link)) for link in links) <= 15


def test_sizing_scales_with_the_rate():
    slow, fast = Sizing.of(Fabric()), Sizing.of(load_fabric("131k"))
    assert (slow.frame_time, slow.queue_frames) == (pytest.approx(3.3904e-3), 12)
    assert Sizing.of(load_fabric({"queue": {"frames": 14}})).control_bytes == slow.control_bytes
    assert slow.base_rtt == 8 * slow.frame_time
    assert (fast.base_rtt, fast.queue_frames) == (pytest.approx(7.405e-6, rel=1e-3), 22)


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.replace("\n", "\r\n"),
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        f"\N{BYTE ORDER MARK}{PLAIN}".encode("utf-16-be"),
        PLAIN.replace(" ", "\N{NO-BREAK SPACE}").encode("utf-16"),
        PLAIN.replace("2", "&twice 2").replace("5Mbit", "&twice 5Mbit"),
        PLAIN.upper(),
        f"---\n{PLAIN}---\n",
        PLAIN.replace(" ", "\N{NO-BREAK SPACE}"),
        PLAIN.replace("2", '"2"').replace("5Mbit", "0.005Gbps").replace("false", "off"),
        PLAIN.replace("5Mbit", "5\N{NO-BREAK SPACE}Mb/s").replace("  trim", "  <<:\n    trim"),
        '{\n\t"planes": 2, "link_rate": "5Mbit", "queue": {"trimming": false},\n'
        '\t"missing_links": ["p0l0-p0s1"]}',
    ],
)
def test_a_file_means_the_same_however_it_was_saved(tmp_path, content):
    fabric = read(tmp_path, content)
    assert fabric == read(tmp_path, PLAIN) == load_fabric(fabric)
    assert (fabric.planes, fabric.link_rate, fabric.queue.trimming) == (2, 5e6, False)


def test_a_no_break_space_within_a_value_is_kept():
    assert yaml_tree.parse("-\xa0say:\xa0a:\xa0b", "text")[0] == [{"say": "a:\xa0b"}]


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("planes: 2\nspine: 3", "f.yaml:2: spine: unknown key; did you mean spines?"),
        (
            "queue:\n  ecn: on\n  triming: no",
            ":3: queue.triming: unknown key; did you mean trimming?",
        ),
        ("planes: 2\nPlanes: 3", ":2: planes: given on line 1 already"),
        ("planes: yes", ":1: planes: needs a whole number, not 'yes'"),
        ("planes: 2.5", "needs a whole number"),
        ("planes:", "needs a whole number, not nothing"),
        ("planes: 17", "must be at most 16, not 17"),
        ("mtu: 1500", "choose from 256, 512, 1024, 2048, 4096"),
        ("link_rate: 10", "has no clear unit"),
        ("link_rate: 10MB/s", "has no clear unit"),
        ("queue: 12", "needs keys and values"),
        ("missing_links:\n- p0l0-p0s0\n- p0l0-p0s9", ":3: missing_links.1: there is no spine p0s9"),
        ("link_rates: {h0-p0l1: 1Mbit}", "h0 has no link to p0l1; it links to p0l0, p1l0"),
        ("queue: {ecn_min: 90%}", "is above ecn_max"),
        ("version: 2", "upgrade mrclab"),
        ("transport: {path_policy: nowhere.py:X}", "there is no file"),
        ("planes: [1", "not valid YAML"),
        ("- 1", "expected keys and values"),
        (b"planes: 2\nspines: 2 # \xe9", ":2: this is not UTF-8"),
        (PLAIN.encode("utf-16-be"), "save the file as plain text in UTF-8"),
        (PLAIN.encode("utf-32"), "save the file as plain text in UTF-8"),
        ("planes: 2\n---\nplanes: 3", ":3: a second YAML document"),
        ("planes: 2\nspines: *many", ":2: *many is not defined"),
        ("queue: &queue [*queue]", "limit of 16 levels"),
        ("probing: &off {enabled: no}\n\nqueue: *off", ":3: queue.enabled: unknown key"),
        pytest.param("a: " + "[" * 20 + "]" * 20, "limit of 16 levels", id="deep"),
        pytest.param("a: " + "[" * 100_000, "nest", id="bottomless"),
        pytest.param(BOMB, "use fewer aliases", id="aliases"),
        pytest.param(f"a: &a {'x' * 100_000}\nb: [{'*a,' * 11}]", "1 MiB of text", id="echoes"),
        pytest.param("#" * (yaml_tree.MAX_FILE_BYTES + 1), "limit of 256 KiB", id="large"),
    ],
)
def test_a_wrong_file_is_refused_in_one_line_that_says_where(tmp_path, content, message):
    with pytest.raises(BadInput) as refusal:
        read(tmp_path, content)
    assert message in str(refusal.value) and "\n" not in str(refusal.value)


def test_paths_in_a_file_start_beside_it(tmp_path):
    (tmp_path / "mine.py").touch()
    fabric = read(tmp_path, "transport: {path_policy: mine.py:Mine}")
    assert fabric.transport.path_policy == f"{tmp_path}/mine.py:Mine"


@pytest.mark.parametrize(
    ("parse", "readings", "refused"),
    [
        (units.parse_size, {"16MiB": 2**24, "1.5 kB": 1500, "7": 7}, ["16M", "16Mb", "-1", "1.5"]),
        (units.parse_share, {"20%": 0.2, "0.2": 0.2, "100 %": 1}, ["20", "1", "101%", "nan"]),
        (units.parse_duration, {"2s": 2, "500 ms": 0.5, "2min": 120, "0": 0}, ["5", "5m", "inf"]),
        (units.parse_rate, {"1e7bit": 1e7, "10 mbps": 1e7}, ["10M", "10MBps", "0Mbit", "1,5Mbit"]),
    ],
)
def test_units(parse, readings, refused):
    assert {text: parse(text) for text in readings} == readings
    for text in refused:
        with pytest.raises(BadInput):
            parse(text)


def test_an_output_file_is_replaced_whole_or_not_at_all(tmp_path):
    (tmp_path / "out").write_bytes(b"old")
    (tmp_path / "out").chmod(0o640)
    with pytest.raises(KeyboardInterrupt), whole_file(tmp_path / "out") as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"out": b"old"}
    with whole_file(tmp_path / "out") as stream:
        stream.write(b"new")
    assert (tmp_path / "out").read_bytes() == b"new"
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o640
