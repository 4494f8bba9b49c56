"""Random and cut frames against random entries. test_isolated.py repeats this under sanitisers."""

import random

import pytest

from mrclab.p4.program import read_program
from mrclab.softswitch import Pipeline, load_program
from mrclab.softswitch.compiler.model import Search

from ..kit import compiled

ETHER_TYPES = (b"\x86\xdd", b"\x88\xb5")


def noise(draw, ether_type):
    """Mostly small bytes, so that keys recur and commands are known ones."""
    alphabet = draw.choice([range(256), range(14), [0, 0, 0, 2, 0x10, 0x13, 0x21, 0x30, 0x40]])
    frame = bytes(draw.choices(alphabet, k=12)) + ether_type + bytes(draw.choices(alphabet, k=200))
    return frame[: draw.choice([len(frame), draw.randrange(len(frame))])]


def learn(pipeline, lookup, draw):
    """Gives a key that missed some action, so that later frames go further."""
    table = pipeline.program.model.tables[lookup.table]
    if table.keys and not table.constant_entries and len(pipeline.entries(table.name)) < table.size:
        action = draw.choice(list(table.actions.by_full_name.values()))
        params = {p.name: draw.getrandbits(draw.randint(0, p.width)) for p in action.params}
        priority = int(table.search is Search.PRIORITY)
        pipeline.insert(table.name, lookup.key, action.name, params, priority)


def run(bmv2_json, seed):
    draw = random.Random(seed)
    pipeline = Pipeline(load_program(bmv2_json), seed)
    outputs = []
    for _ in range(30):
        frame = noise(draw, draw.choice(ETHER_TYPES))
        for _ in range(4):
            trace = pipeline.trace(frame, 1, draw.getrandbits(20))
            missed = next((lookup for lookup in trace.lookups if not lookup.hit), None)
            if missed:
                learn(pipeline, missed, draw)
        for length in (*range(64), len(frame)):
            now = draw.getrandbits(draw.choice([10, 64]))
            outputs += pipeline.process(frame[:length], draw.choice([1, 511]), now)
    return outputs


@pytest.mark.parametrize("name", ["built-in", "router", "shapes", "arithmetic"])
def test_noise_gives_the_same_frames_twice(name):
    bmv2_json = read_program().bmv2_json if name == "built-in" else compiled(name)
    first, second = ([run(bmv2_json, seed) for seed in range(20)] for _ in range(2))
    assert first == second
    assert sum(map(len, first)) > 100
