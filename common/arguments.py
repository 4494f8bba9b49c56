"""Checks of the numbers that callers pass to the Python API."""

import math
from numbers import Real
from typing import Any

from mrclab.common.errors import BadInput


def _is_amount(value: Any) -> bool:
    """A bool is no amount, though Python counts it as a number."""
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < math.inf


def whole_number(name: str, value: Any, least: int = 0) -> int:
    """The value as an int; `1e6` is one. Raises `BadInput` with the name."""
    if not _is_amount(value) or value != int(value) or value < least:
        raise BadInput(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(value)


def seconds(name: str, value: Any) -> float:
    """The value as a finite time. Raises `BadInput` with the name."""
    if not _is_amount(value):
        raise BadInput(f"{name} must be zero or more seconds, not {value!r}")
    return float(value)
