"""Checked reads from a BMv2 JSON document.

Only integers that passed through here reach the generated C. Names never do: every object is
known there by its position.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

from mrclab.softswitch.errors import UnsupportedProgram

Json = Any
T = TypeVar("T")

MAX_BITS = 8192


def natural(value: Json, what: str, limit: int = 2**31 - 1) -> int:
    """`value`, if it is an integer from 0 to `limit`."""
    if type(value) is not int or not 0 <= value <= limit:
        raise UnsupportedProgram(f"{what} is {value!r}, but must be an integer from 0 to {limit}")
    return value


def bit_width(value: Json, what: str) -> int:
    return natural(value, f"the width of {what}", MAX_BITS)


def hex_number(text: Json) -> int:
    return int(text, 16)


def named(objects: Mapping[Any, T], name: Json, kind: str) -> T:
    """The object that the JSON refers to by this name or id."""
    if name not in objects:
        raise UnsupportedProgram(f"the JSON refers to {kind} {name!r}, which it does not define")
    return objects[name]


def word_count(bits: int) -> int:
    """How many 64-bit words hold a value of this width."""
    return max(1, (bits + 63) // 64)
