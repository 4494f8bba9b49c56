"""What the translator does with JSON that is malformed, unsupported or hostile."""

import json
import random
import shutil
import subprocess

import pytest

from mrclab.softswitch import Pipeline, UnsupportedProgram, load_program
from mrclab.softswitch.runtime import native

from ..kit import PROGRAMS, Command, compiled, document, request

CODE = '"); */\n#error injected\n'
NAMES = ["router", "shapes", "arithmetic"]


class Translated(Exception):
    pass


@pytest.fixture
def source_of(monkeypatch):
    """The C of a document, without the wait for the compiler."""

    def intercept(source):
        raise Translated(source)

    def translate(changed):
        try:
            load_program.__wrapped__(json.dumps(changed).encode())
        except Translated as result:
            return result.args[0]

    native.runtime()
    monkeypatch.setattr(native, "load_library", intercept)
    return translate


def places(node):
    """Every (container, key) in a document."""
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        if key != "source_info":
            yield node, key
            yield from places(node[key])


def renamed(node, names):
    if isinstance(node, dict):
        return {
            key: {names.get(k, k): renamed(v, names) for k, v in value.items()}
            if key == "next_tables"
            else value
            if key in ("op", "type", "match_type", "algo")
            else renamed(value, names)
            for key, value in node.items()
        }
    if isinstance(node, list):
        return [renamed(item, names) for item in node]
    return names.get(node, node)


@pytest.mark.parametrize("name", NAMES)
def test_names_leave_no_mark_on_the_c(name, source_of):
    original = document(name)
    names = {node[key] for node, key in places(original) if key == "name"}
    fields = {kind["name"]: {f[0] for f in kind["fields"]} for kind in original["header_types"]}
    names = names.union(*fields.values()) - fields["standard_metadata"]
    names -= {"standard_metadata", "ingress", "egress"}
    hostile = renamed(original, {each: each + CODE for each in names})
    assert json.dumps(hostile).count("injected") > 100
    assert source_of(hostile) == source_of(original)


@pytest.mark.parametrize("count", [40, pytest.param(2000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ["router", "shapes"])
def test_a_damaged_value_is_refused_or_harmless(name, count, source_of):
    damaged, draw, refused = document(name), random.Random(count), 0
    for node, key in draw.choices(list(places(damaged)), k=count):
        before, node[key] = node[key], draw.choice([CODE, CODE, [CODE], None, -1, 2**70, 1.5, {}])
        try:
            assert "injected" not in source_of(damaged)
        except UnsupportedProgram:
            refused += 1
        node[key] = before
    assert refused > count / 4


@pytest.mark.parametrize("content", [b"", b"\xff", b"[]", b"{}", b"[" * 100_000], ids=len)
def test_what_is_no_program_is_refused(content):
    with pytest.raises(UnsupportedProgram, match="p4c-bm2-ss"):
        load_program(content)


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("router", '"truncate"', '"generate_digest"', "primitive 'generate_digest'"),
        ("router", '"simple"', '"indirect"', "action profiles"),
        ("router", '"range"', '"nearest"', "match kind 'nearest'"),
        ("router", '"<<"', '"**"', r"operator '\*\*'"),
        ("shapes", '"algo": "crc32"', '"algo": "toeplitz"', "algorithm 'toeplitz'"),
        ("shapes", '"standard_metadata"', '"psa_metadata"', "other than v1model"),
    ],
)
def test_an_unsupported_construct_is_named(name, old, new, cause):
    with pytest.raises(UnsupportedProgram, match=cause):
        load_program(json.dumps(document(name)).replace(old, new).encode())


def test_metadata_that_would_overflow_the_stack_is_refused():
    huge = document("router")
    huge["header_types"][0]["fields"] += [[f"wide{number}", 8192] for number in range(10_000)]
    with pytest.raises(UnsupportedProgram, match="KiB of headers and metadata"):
        load_program(json.dumps(huge).encode())


def test_an_action_that_never_ends_drops_its_packet():
    looping = document("router")
    for action in looping["actions"]:
        if action["name"] == "In.rewrite":
            jump = {"op": "_jump", "parameters": [{"type": "hexstr", "value": "0x0"}]}
            action["primitives"].append(jump)
    router = Pipeline(load_program(json.dumps(looping).encode()))
    router.insert("routes", {"port": 0}, "rewrite", {"port": 1, "address": 0})
    router.insert("routes", {"port": 1}, "forward", {"port": 1})
    frame = request(Command.ROUTE)
    assert (router.process(frame, 0, 0), router.process(frame, 1, 0)) == ([], [(1, frame)])


def test_a_program_is_loaded_once():
    assert load_program(compiled("router")) is load_program(compiled("router"))


@pytest.mark.slow
@pytest.mark.needs("p4c-bm2-ss")
@pytest.mark.parametrize("name", NAMES)
def test_the_committed_json_is_what_p4c_makes(name, tmp_path, source_of):
    shutil.copy(PROGRAMS / f"{name}.p4", tmp_path)
    subprocess.run(["p4c-bm2-ss", f"{name}.p4", "-o", "fresh.json"], cwd=tmp_path, check=True)
    fresh = json.loads((tmp_path / "fresh.json").read_text())
    assert source_of(fresh) == source_of(document(name))
