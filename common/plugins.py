"""Users' own code, named in a fabric file as `file.py:name`."""

import functools
import importlib.util
import pkgutil
import sys
import traceback
from collections.abc import Collection, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from mrclab.common.errors import BadInput, Failed, suggest

T = TypeVar("T")

_MODULE_PREFIX = "mrclab_plugin_"


class PluginError(Failed):
    """An exception in the user's code. The message is the user's part of the traceback."""


def locate(reference: str, folder: Path, built_in: Collection[str] = ()) -> str:
    """A built-in's name, or the reference with its file made absolute. No code is run."""
    if reference.strip().lower() in built_in:
        return reference.strip().lower()
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        cause = f"{reference!r} is not of the form file.py:name"
        if built_in:
            raise BadInput(f"{cause}, nor built in", suggest(reference, built_in))
        raise BadInput(cause)
    if not (folder / file).is_file():
        raise BadInput(f"there is no file {folder / file}", "correct the path")
    return f"{folder / file}:{name}"


def load(reference: str) -> Any:
    """Run the file, once for each version of it, and return the named object."""
    file, _, name = reference.rpartition(":")
    module = _module(file, Path(file).read_bytes())
    if not hasattr(module, name):
        own = [
            key
            for key, value in vars(module).items()
            if getattr(value, "__module__", "") == module.__name__
        ]
        raise BadInput(f"{file} defines no {name}", suggest(name, own) if own else "add it")
    return getattr(module, name)


def load_class(reference: str, built_in: Mapping[str, str], base: type[T]) -> type[T]:
    """One of `built_in`, which maps names to `module:Class`, or else the user's own."""
    found = pkgutil.resolve_name(built_in[reference]) if reference in built_in else load(reference)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise BadInput(f"{reference} must be a subclass of mrclab.lab.{base.__name__}")
    return found


@functools.cache
def _module(file: str, source: bytes) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"{_MODULE_PREFIX}{len(sys.modules)}", file)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        exec(compile(source, file, "exec"), vars(module))
    except Exception as error:
        raise blame(error) or PluginError(_report(error, file, None)) from None
    return module


def blame(error: Exception) -> PluginError | None:
    """The error as the user should see it, if it passed through their code."""
    entry = error.__traceback__
    while entry and not entry.tb_frame.f_globals.get("__name__", "").startswith(_MODULE_PREFIX):
        entry = entry.tb_next
    return PluginError(_report(error, entry.tb_frame.f_code.co_filename, entry)) if entry else None


def _report(error: Exception, file: str, entry: Any) -> str:
    lines = traceback.format_exception(type(error), error, entry)
    return f"{file} raised an exception:\n{''.join(lines).rstrip()}"
