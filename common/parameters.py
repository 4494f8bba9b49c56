"""The parameters that a fabric file gives to a user's class or function, as keyword arguments."""

import functools
import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from mrclab.common.errors import BadInput, BadValue, at_key, suggest

T = TypeVar("T")


def bind(plugin: Callable[..., T], given: Mapping[str, object]) -> Callable[[Any], T]:
    """The plug-in with all its arguments but the first, which is mrclab's to give.

    Raises `BadValue`, with a parameter's name, for one that is unknown, missing or ill-typed.
    """
    every = list(inspect.signature(plugin).parameters.values())
    # A file's keys have no letter case.
    named = {
        each.name.lower(): each
        for each in every[1:]
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
    }
    rest = next((each for each in every if each.kind is each.VAR_KEYWORD), None)
    title = getattr(plugin, "__name__", "it")
    keywords = {}
    for key, value in given.items():
        parameter = named.get(key.lower(), rest)
        if parameter is None:
            remedy = suggest(key, named) if named else "it takes none"
            raise BadValue((key,), f"{title} has no such parameter", remedy)
        with at_key(key):
            name = key if parameter is rest else parameter.name
            keywords[name] = _read(value, _type_of(parameter, plugin))
    for key, parameter in named.items():
        if parameter.default is parameter.empty and parameter.name not in keywords:
            raise BadValue((key,), f"is needed by {title}", "add it")
    return functools.partial(plugin, **keywords)


def _type_of(parameter: inspect.Parameter, plugin: Callable[..., Any]) -> Any:
    """Its annotation, or else its default's type. None if it has neither."""
    annotation = parameter.annotation
    if annotation is parameter.empty:
        kind = type(parameter.default)
        # `gain=1` does not rule out 0.5.
        return int | float if kind is int else kind if kind in (bool, float, str) else None
    if not isinstance(annotation, str):
        return annotation
    function = plugin.__init__ if isinstance(plugin, type) else plugin  # type: ignore[misc]
    try:
        # Only this one is resolved: the others may name what only a type checker imports.
        return eval(annotation, getattr(inspect.unwrap(function), "__globals__", {}))
    except Exception as error:
        raise BadInput(f"its type {annotation} is unknown: {error}", "import it") from None


def _read(value: object, shape: Any) -> Any:
    if shape in (None, Any, object):
        return guess(value)
    # An agent loads pydantic only if its plug-ins have parameters.
    from mrclab.common.document import read_value

    return read_value(value, shape)


def guess(value: object) -> Any:
    """Text as the number or truth value that it spells, if it does; also within lists."""
    if isinstance(value, Mapping):
        return {key: guess(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [guess(item) for item in value]
    if not isinstance(value, str):
        return value
    for number in int, float:
        with suppress(ValueError):
            return number(value)
    return {"true": True, "false": False}.get(value.lower(), value)
