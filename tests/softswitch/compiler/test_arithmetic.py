"""The generated C against Python's own integers."""

import itertools
import random

import pytest

from ..kit import pipeline_of

WIDTHS = (13, 64, 67, 128, 201)


def signed(value, width):
    return value - (value >> width - 1 << width)


def signed_saturate(a, b, width, amount):
    limit = 1 << width - 1
    return max(-limit, min(signed(a, width) - signed(b, width), limit - 1))


# In the order of arithmetic.p4.
OPERATIONS = {
    "ring": lambda a, b, width, amount: a * b - (a ^ ~b) + (a | b),
    "shifts": lambda a, b, width, amount: (a << amount) ^ (b >> amount),
    "signed shift": lambda a, b, width, amount: signed(a, width) >> amount,
    "saturate": lambda a, b, width, amount: min(a + b, 2**width - 1) ^ max(a - b, 0),
    "signed saturate": signed_saturate,
    "order": lambda a, b, width, amount: 2 * (a < b) + (signed(a, width) <= signed(b, width)),
}


def operand(draw, width):
    edge = draw.choice([0, 1 << width - 1, 1 << min(width, 64), 1 << min(width, 128)])
    return draw.choice([edge + draw.randint(-1, 1), draw.getrandbits(width)]) % 2**width


def header(a, b, width):
    padding = 8 - 2 * width % 8
    return ((a % 2**width << width | b) << padding).to_bytes((2 * width + padding) // 8, "big")


@pytest.mark.parametrize(("code", "name"), list(enumerate(OPERATIONS)))
def test_operation(code, name):
    pipeline, draw = pipeline_of("arithmetic"), random.Random(code)
    for amount, _ in itertools.product(range(256), range(4)):
        frame = expected = bytes([code, amount])
        for width in WIDTHS:
            a, b = operand(draw, width), operand(draw, width)
            frame += header(a, b, width)
            expected += header(OPERATIONS[name](a, b, width, amount), b, width)
        assert pipeline.process(frame, 0, 0) == [(1, expected)]
