"""Reads a congestion control's own figures, without trusting it to give any."""

import math
import reprlib
from collections.abc import Mapping
from contextlib import suppress
from numbers import Real

from mrclab.host_agent.congestion.interface import CongestionControl

MAX_METRICS = 8
MAX_NAME = 80


def finite(value: object) -> float | None:
    """The value as a float, if it is a number that JSON can hold."""
    with suppress(OverflowError):
        if isinstance(value, Real) and math.isfinite(value):
            return float(value)
    return None


def read_metrics(control: CongestionControl) -> tuple[dict[str, float], str]:
    """The figures that can be kept, and what was wrong with the first that cannot."""
    if not callable(control.metrics):  # an older plug-in may keep data under that name
        return {}, ""
    method = f"{type(control).__name__}.metrics()"
    try:
        given = control.metrics()
        if not isinstance(given, Mapping):
            return {}, f"{method} must return a mapping of names to numbers"
        items = list(given.items())
    except Exception as error:
        return {}, f"{method} raised {error!r}"
    kept: dict[str, float] = {}
    problems = []
    for name, value in items:
        if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME):
            problems.append(f"the name {reprlib.repr(name)}, not text of 1 to {MAX_NAME} letters")
        elif (number := finite(value)) is None:
            problems.append(f"{reprlib.repr(value)} for {name!r}, which is not a finite number")
        elif len(kept) == MAX_METRICS:
            problems.append(f"more than {MAX_METRICS} figures")
        else:
            kept[f"{name}"] = number
    return kept, f"{method} gave {problems[0]}" if problems else ""
