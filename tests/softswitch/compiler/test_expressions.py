"""Random expression trees, as C and as BMv2 defines them: on integers without bounds."""

import json
import operator
import random

import pytest

from mrclab.softswitch import Pipeline, load_program

from ..kit import document

FIELDS = [(1, False), (7, True), (32, False), (63, False), (64, False), (64, True), (65, True)]
FIELDS += [(127, False), (128, False), (128, True), (129, False), (200, True)]
RESULTS = [8, 64, 104, 128, 264] * 8

BINARY = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}
COMPARISONS = {"==": operator.eq, "<": operator.lt, ">=": operator.ge}
SHIFTS = {"<<": operator.lshift, ">>": operator.rshift}


def wrapped(value, width):
    return (value + 2 ** (width - 1)) % 2**width - 2 ** (width - 1)


CASTS = {
    "two_comp_mod": wrapped,
    "sat_cast": lambda value, width: max(-(2 ** (width - 1)), min(value, 2 ** (width - 1) - 1)),
    "usat_cast": lambda value, width: max(0, min(value, 2**width - 1)),
}


def number(value):
    return {"type": "hexstr", "value": hex(value)}, lambda fields: value


def field(index):
    return {"type": "field", "value": ["inputs", f"f{index}"]}, lambda fields: fields[index]


def apply(name, function, left, right):
    node = {"type": "expression", "value": {"op": name, "left": left[0], "right": right[0]}}
    return node, lambda fields: int(function(left[1](fields), right[1](fields)))


def near_an_edge(draw, width):
    return draw.choice([0, 2 ** (width - 1), draw.getrandbits(width)]) + draw.randint(-1, 1)


def tree(draw, depth):
    """A JSON expression, and a function of the fields that gives its value."""
    if depth == 0:
        if draw.random() < 0.8:
            return field(draw.randrange(len(FIELDS)))
        return number(draw.choice([1, -1]) * near_an_edge(draw, draw.choice(FIELDS)[0]))
    family = draw.choice([BINARY] * 5 + [SHIFTS] * 2 + [CASTS] * 2 + [COMPARISONS])
    name = draw.choice(list(family))
    right = tree(draw, draw.randrange(depth))
    if family is SHIFTS:
        variable = apply("&", operator.and_, right, number(255))
        right = draw.choice([variable, number(draw.choice([0, 1, 63, 64, 65, 128]))])
    elif family is CASTS:
        right = number(draw.choice(FIELDS)[0])
    return apply(name, family[name], tree(draw, depth - 1), right)


def program_of(expressions):
    """arithmetic.json, changed to read `inputs` and to assign each expression to `results`."""
    program = document("arithmetic")
    headers = {
        "inputs": [[f"f{at}", *spec] for at, spec in enumerate(FIELDS)],
        "results": [[f"f{at}", width] for at, width in enumerate(RESULTS)],
    }
    for name, fields in headers.items():
        program["header_types"].append({"name": name, "fields": fields})
        header = {"name": name, "id": name, "header_type": name, "metadata": False}
        program["headers"].append(header)
    steps = [{"op": "extract", "parameters": [{"type": "regular", "value": h}]} for h in headers]
    for at, expression in enumerate(expressions):
        target = {"type": "field", "value": ["results", f"f{at}"]}
        steps.append({"op": "set", "parameters": [target, expression]})
    program["parsers"][0]["parse_states"][0]["parser_ops"] = steps
    program["deparsers"][0]["order"] = ["results"]
    program["actions"] = []
    for pipeline in program["pipelines"]:
        pipeline.update(init_table=None, tables=[], conditionals=[])
    return load_program(json.dumps(program).encode())


def packed(values, widths):
    bits = "".join(f"{value % 2**w:0{w}b}" for value, w in zip(values, widths, strict=True))
    return int(bits, 2).to_bytes(len(bits) // 8, "big")


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 20))]
)
def test_random_expressions(seed):
    draw = random.Random(seed)
    nodes, functions = zip(*(tree(draw, draw.randint(1, 4)) for _ in RESULTS), strict=True)
    pipeline = Pipeline(program_of(nodes))
    for _ in range(200):
        values = [
            wrapped(near_an_edge(draw, width), width)
            if signed
            else near_an_edge(draw, width) % 2**width
            for width, signed in FIELDS
        ]
        frame = packed(values, [width for width, _ in FIELDS]) + bytes(sum(RESULTS) // 8)
        expected = packed([function(values) for function in functions], RESULTS)
        assert pipeline.process(frame, 0, 0) == [(0, expected)]
